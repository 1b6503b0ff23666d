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

/// What a server's agent polls for software deployments, at the sensitive field `url`.
pub(super) static AGENT: Spec = Spec::new("agent", Home::Local, &[]);

/// A config that a server's agent runs once. Any change makes another, which the agent sees as an update. Its fields
/// are `deploy_stdout`, `deploy_stderr`, `deploy_status_code` and `outputs`.
pub(super) static SOFTWARE_DEPLOYMENT: Spec = Spec {
    outputs_repeat_inputs: true,
    ..Spec::new(
        "software_deployment",
        Home::Local,
        &[
            A::fixed("server_id", Shape::Text).required(),
            A::fixed("agent_id", Shape::Text).required(),
            // An agent runs its configs in the order of their names.
            A::fixed("name", Shape::Text).required(),
            // `group`, `config`, `options`, `inputs` and `outputs`, as in a software config.
            A::fixed("config", Shape::Map).required(),
            A::fixed("input_values", Shape::Map).cleared_to("{}"),
            // A map in the config that has only this key stands for the input that it names.
            A::fixed("input_key", Shape::Text).cleared_to("null"),
            A::fixed("actions", Shape::Set(&Shape::OneOf(&["CREATE", "UPDATE", "DELETE"]))).required(),
            // When false, nothing waits for the agent's answer.
            A::fixed("signals", Shape::Flag).required(),
            // Inputs that say where it is declared: `deploy_stack_id` and `deploy_resource_name`.
            A::at_creation("origin", Shape::Map),
            // Secrets that are part of a longer text above, to be masked in its logs by themselves.
            A::at_creation("hidden", Shape::List(&Shape::Text)),
        ],
    )
};

/// Takes its time, and fails, on request.
pub(super) static TEST_RESOURCE: Spec = Spec::new(
    "test_resource",
    Home::Local,
    &[
        A::in_place("output", Shape::Text).cleared_to("\"\""),
        A::in_place("fail", Shape::Flag).cleared_to("false"),
        A::fixed("salt", Shape::Text).cleared_to("null"),
        // Seconds, by `create`, `update` and `delete`.
        A::in_place("waits", Shape::Map).cleared_to("{}"),
    ],
);
