//! TOSCA, the `openstack::` entities and the common reading, through the crate's public interface.

mod archives;
mod compute;
mod corpus;
mod entities;
mod im_corpus;
mod language;
mod software;
mod support;
mod workload;
