//! The tests of data and ownership that the lab can stage, where Nova really deletes a volume with its server.

use super::Lab;
use super::provisioner::on_lab;
use crate::provisioner::rig::Cloud;
use crate::safety::{consent, ownership, servers};

crate::safety_scenarios!(on_lab);
