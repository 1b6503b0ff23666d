//! TOSCA, the `openstack::` entities and the common reading, through the crate's public interface.

mod archives;
mod compute;
mod corpus;
mod derived;
mod entities;
mod im;
mod im_corpus;
mod language;
mod mounting;
mod software;
mod support;
mod workload;
