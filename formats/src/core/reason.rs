//! The stable code of each failure. `docs/reasons.md` is generated from this list.

use strum::{Display, EnumIter, EnumMessage, EnumString};

use crate::{Error, ErrorKind};

#[derive(Clone, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// The arguments are wrong.
    Usage,
    /// The user cancelled, or chose nothing.
    Cancelled,
    /// It needs a yes, on a terminal or with `-y`.
    ConsentNeeded,
    /// The source has several skills, and none was chosen.
    ChoiceNeeded,
    /// What was named does not exist, or the caller may not know of it.
    NotFound,
    /// Writing would replace something of the user's.
    AlreadyExists,
    /// Something is over a documented limit.
    LimitExceeded,
    /// A file or folder cannot be read or written.
    Io,
    /// The home folder cannot be found.
    NoHome,
    /// A setting in `config.toml` is wrong.
    InvalidConfig,
    /// A file that skillpkg stored cannot be read.
    DamagedFile,
    /// A newer skillpkg wrote the file.
    NewerFormat,
    /// `doctor` found a failure.
    ChecksFailed,
    /// A link in a skills folder leads nowhere.
    BrokenLink,
    /// Other users can read a key or a token.
    ExposedSecret,
    /// A skill needs a program or package that is not installed.
    MissingRuntime,

    /// A text file is not UTF-8.
    NotUtf8,
    /// A TOML file has a mistake.
    InvalidToml,
    /// A YAML file has a mistake.
    InvalidYaml,
    /// A file has conflict markers, or edits conflict with an update.
    MergeConflict,
    /// A name is not valid.
    InvalidName,
    /// A version is not valid.
    InvalidVersion,
    /// A version range is not valid.
    InvalidRange,
    /// A digest is not valid.
    InvalidDigest,
    /// A URL is not usable.
    InvalidUrl,
    /// A host is not valid.
    InvalidHost,

    /// There is no skill there.
    NoSkill,
    /// `SKILL.md` has no valid frontmatter.
    InvalidFrontmatter,
    /// `SKILL.md` has no description.
    MissingDescription,
    /// A card has a mistake.
    InvalidCard,
    /// An archive is damaged, or breaks the archive rules.
    InvalidArchive,
    /// A path could escape its folder, or some platform cannot store it.
    UnsafePath,
    /// A link leads where it must not.
    UnsafeLink,
    /// Two paths are the same on some platform.
    PathCollision,
    /// `lint` found errors.
    LintFailed,
    /// A file holds what looks like a secret.
    Secret,
    /// claude.ai would refuse the skill.
    NotExportable,
    /// A Huoban Adapter has a mistake.
    InvalidAdapter,
    /// An Adapter's skill has changed since it was imported.
    StaleAdapter,
    /// An Adapter is not reviewed, or lacks what a Skill needs.
    PromotionRefused,

    /// A connection failed or broke off.
    Network,
    /// A connection stalled, or a run or a login took too long.
    Timeout,
    /// A certificate was refused.
    Tls,
    /// It is not in the cache, and `--offline` forbids a request.
    Offline,
    /// A redirect is unsafe or endless.
    BadRedirect,
    /// A site answered with an error or a page.
    DownloadFailed,
    /// A site's index of skills has a mistake.
    InvalidIndex,
    /// Git is missing or too old.
    GitMissing,
    /// Git cannot fetch the repository.
    GitFailed,
    /// The repository has no such branch, tag or commit.
    GitRefNotFound,
    /// That is not a branch, a tag or one commit.
    InvalidRef,
    /// A file in Git LFS cannot be fetched.
    GitLfs,
    /// `migrate` cannot take over a skill from that source.
    UnsupportedSource,
    /// There is no other tool's lockfile.
    NothingToMigrate,

    /// There is no `skillpkg.toml`.
    NoManifest,
    /// There is no `skillpkg.lock`.
    NoLock,
    /// A lockfile has a mistake.
    InvalidLock,
    /// The lock would change, which `--locked` forbids.
    LockOutOfDate,
    /// `outdated --exit-code` found an update.
    Outdated,
    /// The skill is not installed.
    NotInstalled,
    /// Another skill depends on it.
    StillNeeded,
    /// No available version is in the range.
    NoMatchingVersion,
    /// No set of versions satisfies every range.
    VersionConflict,
    /// A skill depends on something outside its own source.
    UnsafeDependency,
    /// Two skills want one name or folder.
    FolderConflict,
    /// A folder that skillpkg did not install is in the way.
    UnmanagedFolder,
    /// An installed skill has edits.
    LocalEdits,
    /// A link names another registry than the user has mapped.
    RegistryConflict,
    /// A locked release has an advisory, or is missing.
    AuditFailed,

    /// Content is not what was signed or pinned.
    DigestMismatch,
    /// The lock and a release's signature disagree.
    LockMismatch,
    /// Installed files differ from the lock.
    VerificationFailed,
    /// A signed document is damaged.
    InvalidSignature,
    /// The signer is not in the owner chain.
    UntrustedSignature,
    /// What was signed no longer has its signature.
    SignatureMissing,
    /// The signature is for another name or version.
    WrongRelease,
    /// The release was signed under another owner chain.
    WrongChain,
    /// An owner chain is broken.
    InvalidChain,
    /// The owner chain is not the pinned one.
    ChainReplaced,
    /// The owner chain was rolled back or forked.
    ChainDiverged,
    /// The key lacks the role in the owner chain.
    NotAnOwner,
    /// A credential would travel without TLS.
    PlainHttp,
    /// Policy does not allow the source.
    PolicySource,
    /// Policy requires a signature.
    PolicyUnsigned,
    /// Policy does not allow the signer.
    PolicySigner,
    /// The release is younger than policy allows.
    PolicyAge,
    /// A rule of the policy denies the skill.
    PolicyDenied,
    /// Policy requires the user's approval of this content.
    ApprovalNeeded,
    /// `[policy]` has a mistake.
    InvalidPolicy,

    /// There is no signing key.
    NoSigningKey,
    /// That is not a usable key.
    InvalidKey,
    /// There is a key there already.
    KeyExists,
    /// The key has a passphrase, and none was given.
    PassphraseNeeded,
    /// The passphrase does not open the key.
    WrongPassphrase,
    /// The owner chain would have no owner.
    LastOwner,
    /// No package name can be made from the skill's.
    NameNeeded,
    /// Two skills would have one package name.
    NameConflict,
    /// The name is someone else's, or is registered already.
    NameTaken,
    /// The version is published with other content.
    VersionExists,
    /// The version hides a major change.
    HiddenBreakingChange,
    /// A release can depend only on releases.
    UnsignedDependency,
    /// A dependency has no release to be tied to.
    UnresolvedDependency,

    /// This machine has no licence for the package.
    LicenseNeeded,
    /// A code or link is mistyped.
    LicenseMistyped,
    /// The registry has no licence with that code or key.
    LicenseUnknown,
    /// The licence is for another package.
    LicenseOtherPackage,
    /// The licence does not cover that version.
    LicenseRange,
    /// The licence has expired.
    LicenseExpired,
    /// The licence has been revoked.
    LicenseRevoked,
    /// The licence could not be confirmed for 72 hours.
    LicenseUnconfirmed,
    /// All of the licence's seats are in use.
    NoSeatLeft,
    /// Opening the release takes a seat, which a dry run does not.
    SeatNeeded,
    /// A registry that the user has not named passed on another's challenge.
    LicenseRelayed,
    /// No key that may license the package signed the licence.
    UntrustedLicense,
    /// Encrypted content is damaged.
    InvalidCiphertext,
    /// It is not encrypted to that key.
    WrongKey,
    /// The registry has no release key for that holder.
    NoWrap,
    /// It is a copy of someone's licensed skill.
    LicensedCopy,
    /// The package has no licensed release.
    NotLicensed,
    /// A licensed package would be released in the clear.
    WasLicensed,
    /// The order has a licence for another key.
    OrderTaken,
    /// The key has signed licences that another owner must take over.
    HasLicenses,
    /// The logo's type or size is not allowed.
    InvalidLogo,

    /// The skill has no card.
    NoCard,
    /// The card has no such input.
    UnknownInput,
    /// A required input is missing.
    MissingInput,
    /// An input's value is not usable.
    InvalidInput,
    /// The card's output is not what it declares.
    InvalidOutput,
    /// The script cannot be run.
    InvalidScript,
    /// The program cannot be started.
    CannotStart,
    /// The script exited with an error.
    ScriptFailed,
    /// The card reported a failure, and gave no reason of its own.
    CardFailed,
    /// An `http` card got an error status.
    HttpError,
    /// The skill needs a host that was not granted.
    NetworkDenied,
    /// The skill needs a variable that was not granted.
    VariableDenied,
    /// The skill printed too much.
    OutputLimit,
    /// The skill used too much memory.
    MemoryLimit,
    /// The skill started too many processes.
    ProcessLimit,
    /// This system cannot confine the skill.
    SandboxUnavailable,
    /// The executor failed.
    ExecutorFailed,
    /// There is no case to run.
    NoTests,
    /// A card's case failed.
    TestsFailed,
    /// The MCP session failed.
    McpFailed,

    /// The request is not valid.
    BadRequest,
    /// The answer is not a registry's.
    BadRegistryReply,
    /// It needs a valid token.
    Unauthorized,
    /// The token has characters that a header cannot carry.
    InvalidToken,
    /// The caller may not do that.
    Forbidden,
    /// Another change got in first, or the change would leave a bad state.
    Conflict,
    /// The release's archive was deleted for good.
    Purged,
    /// There were too many requests.
    RateLimited,
    /// The registry is busy, or cannot reach its database or storage.
    Unavailable,
    /// A mirror's upstream or the sign-on provider failed.
    Upstream,
    /// The registry failed unexpectedly.
    Internal,
    /// The registry's database failed.
    Database,
    /// The registry's storage failed.
    Storage,
    /// The database and the storage belong to different registries.
    WrongDatabase,
    /// `serve` cannot listen on the address.
    Listen,
    /// The target of a backup or restore is not empty.
    NotEmpty,
    /// The backup is damaged.
    InvalidBackup,
    /// `admin check` found damage.
    DamagedRegistry,

    // A card's or an executor's own reason, or a newer registry's.
    #[strum(default)]
    Other(String),
}

serde_as_text!(Reason);

impl Reason {
    /// `message` gives the cause, and `suggestion` the next step.
    pub fn error(self, message: impl Into<String>, suggestion: impl Into<String>) -> Error {
        Error::new(self, message.into(), suggestion.into())
    }

    /// Its usual exit code.
    pub fn kind(&self) -> ErrorKind {
        use Reason::*;
        match self {
            Usage | UnknownInput | MissingInput | InvalidInput => ErrorKind::Usage,
            DigestMismatch | LockMismatch | VerificationFailed | InvalidSignature
            | UntrustedSignature | SignatureMissing | WrongRelease | WrongChain | InvalidChain
            | ChainReplaced | ChainDiverged | NotAnOwner | PlainHttp | PolicySource
            | PolicyUnsigned | PolicySigner | PolicyAge | PolicyDenied | ApprovalNeeded
            | LicenseRelayed | UntrustedLicense | InvalidCiphertext | DamagedRegistry => {
                ErrorKind::Integrity
            }
            _ => ErrorKind::Failure,
        }
    }

    /// The status that a registry sends it with.
    pub fn http_status(&self) -> u16 {
        use Reason::*;
        match self {
            _ if self.kind() == ErrorKind::Integrity => 422,
            _ if self.is_license_refusal() => 403,
            Unauthorized => 401,
            Forbidden => 403,
            NotFound | NoWrap => 404,
            Timeout => 408,
            VersionExists | NameTaken | Conflict | WasLicensed => 409,
            Purged => 410,
            LimitExceeded => 413,
            RateLimited => 429,
            Io | Database | Storage | Internal => 500,
            Upstream => 502,
            Unavailable => 503,
            _ => 400,
        }
    }

    /// Whether no answer came from the other side.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Network | Self::Timeout | Self::Tls)
    }

    /// Whether asking for less would fail in the same way.
    pub fn is_of_a_whole_registry(&self) -> bool {
        use Reason::*;
        self.is_unreachable()
            || matches!(
                self,
                Unavailable | RateLimited | Internal | Upstream | BadRedirect | BadRegistryReply
            )
    }

    /// Whether a registry has said that this machine's licence does not open a release.
    pub fn is_license_refusal(&self) -> bool {
        use Reason::*;
        matches!(
            self,
            LicenseNeeded
                | LicenseUnknown
                | LicenseOtherPackage
                | LicenseRange
                | LicenseExpired
                | LicenseRevoked
                | NoSeatLeft
        )
    }
}
