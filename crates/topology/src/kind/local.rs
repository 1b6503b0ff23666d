//! Kinds that live in Runnel's database alone.

use super::{Attribute as A, Home, Shape, Spec};

/// Holds `value`, which is also its field. With none, it is only something to depend on.
pub(super) static VALUE: Spec = Spec::new("value", Home::Local, &[A::in_place("value", Shape::Any).cleared_to("null")]);

const CHARACTER_SET: Shape =
    Shape::Record(&[A::fixed("characters", Shape::Text).required(), A::fixed("min", Shape::Integer)]);

/// Generates the sensitive field `value` once: `length` characters, with at least `min` from each of `sets`
/// (letters and digits when absent).
pub(super) static RANDOM_STRING: Spec = Spec::new(
    "random_string",
    Home::Local,
    &[
        A::fixed("length", Shape::Integer).required(),
        A::fixed("sets", Shape::List(&CHARACTER_SET)),
        A::fixed("salt", Shape::Text),
    ],
);

/// Its sensitive fields are `url`, which a guest posts to, and `curl_cli`, a command that does so.
pub(super) static WAIT_HANDLE: Spec = Spec::new("wait_handle", Home::Local, &[]);

/// Ready once its handle has had `count` (1 when absent) good signals. The field `data` is JSON text that maps
/// each signal's id to its data.
pub(super) static WAIT_CONDITION: Spec = Spec::new(
    "wait_condition",
    Home::Local,
    &[
        // The handle's `id` or `url`.
        A::fixed("handle", Shape::Text).required(),
        A::in_place("timeout", Shape::Integer).required(),
        A::in_place("count", Shape::Integer).cleared_to("1"),
    ],
);
