//! A jobs directory in, validated jobs and compiled handlers out.
