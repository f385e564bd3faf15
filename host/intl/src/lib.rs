//! Formats and compares text by locale, for handlers whose engine cannot.
