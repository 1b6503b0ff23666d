//! What keeps a careless or hostile template from exhausting a service. `docs/limits.md` lists them.

/// The size of one template, environment or parameter file.
pub const DOCUMENT_BYTES: usize = 4 << 20;
/// How deep lists and maps nest within a document.
pub const DEPTH: usize = 64;
/// The values in a document, with its aliases expanded.
pub const NODES: usize = 400_000;
/// The text in a document, with its aliases expanded.
pub const EXPANDED_BYTES: usize = 16 << 20;
/// The values in all the documents of a template, with their aliases expanded.
pub const ALL_NODES: usize = 1_000_000;
/// The text in all the documents of a template, with their aliases expanded.
pub const ALL_EXPANDED_BYTES: usize = 64 << 20;
/// The files in a bundle or an archive.
pub const FILES: usize = 2_000;
/// The size of a bundle, or of an unpacked archive.
pub const BUNDLE_BYTES: usize = 32 << 20;
/// The resources in a topology.
pub const RESOURCES: usize = 10_000;
/// The diagnostics of each severity in one reading.
pub const DIAGNOSTICS: usize = 500;
/// The names that one reading looks through for "did you mean".
pub const SUGGESTION_CANDIDATES: usize = 100_000;
/// The length of a regular expression.
pub const PATTERN_BYTES: usize = 4_096;
/// The backtracking steps of one match.
pub const PATTERN_STEPS: usize = 200_000;
/// The memory that one compiled regular expression may take, as estimated from its text.
pub const COMPILED_PATTERN_BYTES: usize = 16 << 20;
/// The same for all the patterns of a Heat template's parameters, which are kept while it is read.
pub const ALL_COMPILED_PATTERN_BYTES: usize = 128 << 20;
/// The length of a resource's path. It is part of a key in the database, whose indexes take some 2,700 bytes.
pub const PATH_BYTES: usize = 1_024;
/// The length of a file's name or URL. Every diagnostic and every resource has a copy.
pub const FILE_NAME_BYTES: usize = 2_048;
/// The length of a diagnostic's message.
pub const MESSAGE_BYTES: usize = 2_048;
/// The length of a key in a TOSCA template or a parameter file. YAML's own limit on a plain key is the same.
pub const KEY_BYTES: usize = 1_024;
