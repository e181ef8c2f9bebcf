//! The checker, from its library API and from the command line.
#![cfg(feature = "sim")]

mod brute_force;
mod generate;
mod properties;
