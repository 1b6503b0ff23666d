//! Reads TOSCA, CloudFormation and HOT into a topology, with diagnostics.
