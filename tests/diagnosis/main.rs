//! The diagnosis, on samples that are written out, and on a scripted broker.

mod causes;
mod sampler;
