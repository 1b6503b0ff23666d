//! Who logs in to each machine, and where.

use std::collections::{BTreeMap, BTreeSet};

use shared_models::Login;
use topology::workload::LOGIN_USER;
use topology::{Expr, Machine};

use super::draft::Draft;
use super::image::login_user;
use super::site::hint;

/// Applies the overrides of the request over those that the previous plan had.
pub fn apply_overrides(draft: &mut Draft, requested: &BTreeMap<String, Login>) {
    let machines = &draft.topology.machines;
    let known: BTreeSet<&str> = machines.iter().flat_map(|(name, machine)| [name.as_str(), &machine.node]).collect();
    let mut logins = draft.previous.choices.logins.clone();
    for (target, login) in requested {
        if *login == Login::default() {
            logins.remove(target);
        } else if target == "*" || known.contains(target.as_str()) {
            let merged = over(login, &logins.remove(target).unwrap_or_default());
            logins.insert(target.clone(), merged);
        } else {
            let hint = hint(target, &known);
            draft.notes.error(None, format!("a login is given for `{target}`, which is not a machine{hint}"));
        }
    }
    for (name, machine) in &mut draft.topology.machines {
        let layers = ["*", &machine.node, name].into_iter().filter_map(|target| logins.get(target));
        let login = layers.fold(Login::default(), |below, login| over(login, &below));
        override_machine(machine, login);
    }
    draft.choices.logins = logins;
}

/// Gives the machines that have no user yet that of their image, and tells the expressions that read it.
pub fn set_users(draft: &mut Draft) {
    let user = |machine: &Machine| {
        let chosen = &draft.choices.images[draft.image_place(&machine.server)?];
        chosen.user.clone().or_else(|| login_user(draft.site_of(&machine.server), &chosen.image))
    };
    let users: Vec<_> = draft.topology.machines.values().map(user).collect();
    for (machine, user) in draft.topology.machines.values_mut().zip(users) {
        machine.user = machine.user.take().or(user);
    }
    let users: BTreeMap<_, _> =
        draft.topology.machines.values().map(|it| (it.server.clone(), it.user.clone())).collect();
    let mut unknown = BTreeSet::new();
    for expr in draft.topology.expressions_mut() {
        expr.rewrite(&mut |part| match part {
            Expr::Attribute { resource, name } if name == LOGIN_USER && users.contains_key(resource) => {
                match &users[resource] {
                    Some(user) => *part = user.as_str().into(),
                    None => drop(unknown.insert(resource.clone())),
                }
            }
            _ => {}
        });
    }
    for server in unknown {
        let message = format!(
            "the template reads who logs in to `{server}`, which its image does not say; give the login a `user`"
        );
        draft.notes.error(draft.origin(&server).as_ref(), message);
    }
}

/// What is wrong with an override, whatever the template. Its values end up in inventories and on command lines.
pub fn check(login: &Login) -> Result<(), String> {
    let is_word = |text: &str, extra: &str| {
        !text.is_empty()
            && !text.starts_with('-')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
    };
    let fields = [("user", &login.user, "._-@"), ("role", &login.role, "._-"), ("address", &login.address, ".:-")];
    for (name, value, extra) in fields {
        if value.as_ref().is_some_and(|value| !is_word(value, extra)) {
            return Err(format!("its {name} must be letters, digits and `{extra}`, and not start with `-`"));
        }
    }
    if login.port == Some(0) { Err("its port must be from 1 to 65535".to_owned()) } else { Ok(()) }
}

fn over(top: &Login, below: &Login) -> Login {
    let (top, below) = (top.clone(), below.clone());
    Login {
        user: top.user.or(below.user),
        key_pair: top.key_pair.or(below.key_pair),
        address: top.address.or(below.address),
        port: top.port.or(below.port),
        role: top.role.or(below.role),
    }
}

fn override_machine(machine: &mut Machine, login: Login) {
    machine.user = login.user.or(machine.user.take());
    machine.key_pair = login.key_pair.or(machine.key_pair.take());
    machine.address = login.address.map(Into::into).or(machine.address.take());
    machine.port = login.port.or(machine.port);
    machine.role = login.role.or(machine.role.take());
}
