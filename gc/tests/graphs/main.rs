//! The collectors on made-up object graphs, with no JDK.

mod cases;
mod mock;
mod model;
mod references;
mod sizing;
