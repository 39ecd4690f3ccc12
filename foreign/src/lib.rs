//! Glue between Sedum and the Rust libraries that it uses, one module for each concern.
//! `include/sedum_foreign.h` declares these functions and says what they expect of pointers.

mod boundary;
mod hash;
mod jinja;
mod python_json;
mod python_methods;
mod regex;
mod unicode;
