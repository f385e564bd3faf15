//! Expression and zone in, slots out.
