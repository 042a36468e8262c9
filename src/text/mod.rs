pub mod filter;
pub mod split;
