//! Whether a cloud can make a kind at all.

use topology::Kind;
use topology::kind::Service;

use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};

/// Refuses a kind whose service, or whose extension of Neutron's, the cloud lacks.
pub fn check_offered(cloud: &CloudFacts, kind: Kind) -> Result<()> {
    let lacks = |what: &str| {
        Err(Fault::refused(format!("the cloud {} has no {what}, so it cannot make this {kind}", cloud.name)))
    };
    let service = kind.spec().collection().map(|it| it.service).filter(|service| *service != Service::Identity);
    match (service, kind.spec().extension) {
        (Some(service), _) if !cloud.services.contains(&service) => lacks(service.offering()),
        (_, Some(alias)) if !cloud.has_extension(alias)? => lacks(&format!("`{alias}` extension")),
        _ => Ok(()),
    }
}
