//! Packing, against brute force and on its refusals.

use proptest::{collection::vec, option::weighted, prelude::*};
use schedule::pack::{Component, Existing, Flavor, Packing, Quota, Request, Size, pack};

use crate::{names, partitions, picks, seeded};

fn size(cores: u8, ram_gib: u64) -> Size {
    Size { cores: cores.into(), ram_mib: 1024 * ram_gib, disk_gib: 0 }
}

/// Components named 0, 1, ... with these cores, and flavors of 1, 2, 4 and 8 cores.
fn request(cores: &[u8]) -> Request {
    let component =
        |(name, &cores): (usize, &u8)| Component { name: name.to_string(), size: size(cores, 1), ..Default::default() };
    let flavor = |(cores, price): (u8, f64)| Flavor { name: format!("c{cores}"), size: size(cores, 16), price };
    let flavors = [(1, 2.0), (2, 3.0), (4, 5.0), (8, 11.0)].map(flavor).into();
    Request { components: cores.iter().enumerate().map(component).collect(), flavors, ..Request::default() }
}

fn layout(packing: &Packing) -> Vec<String> {
    let name = |existing: &Option<String>| existing.clone().unwrap_or("new".into());
    packing.machines.iter().map(|m| format!("{} {} {}", name(&m.existing), m.flavor, m.components.join("+"))).collect()
}

/// The cost of putting each component on its `host`, or nothing if that breaks a rule.
fn price(request: &Request, host: &[usize], flavors: &[&Flavor]) -> Option<f64> {
    let machine_holds = |(machine, flavor): (usize, &&Flavor)| {
        let here = || request.components.iter().zip(host).filter(|&(_, &at)| at == machine).map(|(c, _)| c);
        let classes: Vec<_> = here().filter_map(|c| c.class.as_ref()).collect();
        here().map(|c| c.size.cores).sum::<f64>() <= flavor.size.cores
            && here().map(|c| c.size.ram_mib).sum::<u64>() <= flavor.size.ram_mib
            && here().all(|c| c.allowed.as_ref().is_none_or(|allowed| allowed.contains(&flavor.name)))
            && classes.windows(2).all(|pair| pair[0] == pair[1])
    };
    let shared =
        |pair: &Vec<String>| host[pair[0].parse::<usize>().unwrap()] == host[pair[1].parse::<usize>().unwrap()];
    let cost = flavors.iter().map(|flavor| flavor.price).sum();
    let valid = flavors.iter().enumerate().all(machine_holds)
        && request.together.iter().all(shared)
        && !request.apart.iter().any(shared)
        && request.max_machines.is_none_or(|most| flavors.len() <= most)
        && request.budget.is_none_or(|most| cost <= most)
        && request.quota.cores.is_none_or(|most| flavors.iter().map(|f| f.size.cores).sum::<f64>() <= most)
        && request.quota.ram_mib.is_none_or(|most| flavors.iter().map(|f| f.size.ram_mib).sum::<u64>() <= most);
    valid.then_some(cost)
}

fn brute_force(request: &Request) -> Option<f64> {
    let costs = partitions(request.components.len()).into_iter().flat_map(|host| {
        picks(host.iter().max().unwrap() + 1, request.flavors.len()).filter_map(move |picked| {
            price(request, &host, &picked.iter().map(|&flavor| &request.flavors[flavor]).collect::<Vec<_>>())
        })
    });
    costs.reduce(f64::min)
}

fn price_of(request: &Request, packing: &Packing) -> Option<f64> {
    let host = |c: &Component| packing.machines.iter().position(|machine| machine.components.contains(&c.name));
    let flavor = |name: &String| request.flavors.iter().find(|flavor| &flavor.name == name).unwrap();
    let flavors: Vec<_> = packing.machines.iter().map(|machine| flavor(&machine.flavor)).collect();
    price(request, &request.components.iter().map(host).collect::<Option<Vec<_>>>()?, &flavors)
}

fn any_request() -> impl Strategy<Value = Request> {
    let components = vec((0..4u8, 0..5u64, weighted(0.3, 0..2u8), weighted(0.15, 0..4usize)), 1..=6);
    let flavors = vec((1..9u8, 2..12u64, 1..20u8), 4);
    let limits = (weighted(0.3, 1..5usize), weighted(0.2, 5..40u8), weighted(0.3, 4..16u8), weighted(0.3, 6..24u64));
    let rules = vec((any::<bool>(), 0..6usize, 0..6usize), 0..3);
    (components, flavors, limits, rules).prop_map(|(components, flavors, (max_machines, budget, cores, ram), rules)| {
        let quota = Quota { instances: None, cores: cores.map(f64::from), ram_mib: ram.map(|gib| 1024 * gib) };
        let mut request = Request { max_machines, budget: budget.map(f64::from), quota, ..Request::default() };
        for (name, (cores, ram, price)) in flavors.into_iter().enumerate() {
            request.flavors.push(Flavor { name: format!("f{name}"), size: size(cores, ram), price: price.into() });
        }
        for (name, (cores, ram, class, only)) in components.into_iter().enumerate() {
            let (class, allowed) = (class.map(|class| class.to_string()), only.map(|only| vec![format!("f{only}")]));
            request.components.push(Component { name: name.to_string(), size: size(cores, ram), allowed, class });
        }
        let count = request.components.len();
        for (together, a, b) in rules.into_iter().filter(|&(_, a, b)| a < b && b < count) {
            if together { &mut request.together } else { &mut request.apart }.push(vec![a.to_string(), b.to_string()]);
        }
        request
    })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn packing_matches_brute_force(request in any_request()) {
        let packed = pack(&request);
        prop_assert_eq!(packed.as_ref().ok().map(|packing| packing.cost), brute_force(&request));
        match packed {
            Ok(packing) => prop_assert!(packing.optimal && price_of(&request, &packing) == Some(packing.cost)),
            Err(error) => prop_assert!(!matches!(error, schedule::pack::Error::Invalid(_)), "{error}"),
        }
    }
}

#[test]
fn hundreds_of_components_come_near_the_bound() {
    let request = request(&[1, 2, 3, 1, 2].repeat(60));
    let packing = pack(&request).unwrap();
    assert_eq!(price_of(&request, &packing), Some(packing.cost));
    assert_eq!((packing.cost, packing.lower_bound), (675.0, 675.0));
}

#[test]
fn existing_machines_stay_while_they_suit() {
    let existing = |name: &str, flavor: &str, components: &[&str]| Existing {
        name: name.into(),
        flavor: flavor.into(),
        components: names(components),
    };
    let existing = vec![existing("a", "c8", &["0", "gone"]), existing("b", "c1", &["1"]), existing("c", "c1", &["2"])];
    let request = Request { existing, ..request(&[1, 1, 2, 1]) };
    assert_eq!(layout(&pack(&request).unwrap()), ["a c8 0+2+3", "b c1 1"]);
    let tight = pack(&Request { budget: Some(8.0), ..request }).unwrap();
    assert_eq!((tight.cost, tight.machines.len()), (7.0, 2));
}

#[test]
fn the_requirement_that_cannot_be_met_is_named() {
    let refusal = |request: Request| pack(&request).unwrap_err().to_string();
    let pair = vec![names(&["0", "1"])];
    assert_eq!(
        refusal(Request { together: pair.clone(), ..request(&[8, 1]) }),
        "no flavor fits `0` with `1`: it needs 9 cores, and the most that a flavor open to it has is 8"
    );
    assert_eq!(
        refusal(Request { together: pair.clone(), apart: pair.clone(), ..request(&[1, 1]) }),
        "`0` and `1` must share a machine, but they are also kept apart"
    );
    assert_eq!(
        refusal(Request { apart: pair, max_machines: Some(1), ..request(&[1, 1]) }),
        "the limit of 1 machines cannot be met; the smallest packing found has 2"
    );
    assert_eq!(
        refusal(Request { quota: Quota { cores: Some(3.0), ..Quota::default() }, ..request(&[3]) }),
        "the quota leaves 3 cores, but 4 are needed"
    );
    assert_eq!(
        refusal(Request { budget: Some(4.0), ..request(&[3]) }),
        "the budget of 4 cannot be met; the cheapest packing found costs 5"
    );
}
