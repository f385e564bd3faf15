# shellcheck shell=bash
# Helpers that install and build what tests and demos need. Source this file from the top of the repository.
# They install only what is missing, and need no root: packages are unpacked into .tools/.

CARGO=${CARGO:-cargo}
TARGET=${CARGO_TARGET_DIR:-$PWD/target}
TOOLS=$PWD/.tools/root
PATH=$PATH:$TOOLS/usr/bin
# Every package that is a handler.
# shellcheck disable=SC2034
GUESTS=(probe noop command hello import)

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

need_rust() {
    has "$CARGO" || die "cargo is missing; install Rust with rustup"
    has cc || die "a C compiler is missing; on Debian: apt-get install build-essential"
}

# need_targets TARGET...
need_targets() {
    local target
    for target; do
        [[ -d $(rustc --print target-libdir --target "$target") ]] && continue
        has rustup || die "Rust's target $target is missing, and there is no rustup to add it"
        say "installing Rust's target $target"
        rustup target add "$target"
    done
}

# need_cargo_tool COMMAND COMPONENT
need_cargo_tool() {
    cargo "$1" --version >/dev/null 2>&1 && return
    has rustup || die "$2 is missing, and there is no rustup to add it"
    say "installing $2"
    rustup component add "$2"
}

# unpack PACKAGE...: these Debian packages, without their dependencies, into $TOOLS.
unpack() {
    has apt-get || die "install these with your system's package manager, then try again: $*"
    say "unpacking into .tools/: $*"
    local work=$PWD/.tools/apt package
    # Package lists of our own, since updating the system's takes root.
    local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")
    [[ $EUID == 0 ]] && apt+=(-o APT::Sandbox::User=root)
    mkdir -p "$TOOLS" "$work/lists/partial" "$work/cache"
    (cd "$work" && "${apt[@]}" update && "${apt[@]}" download "$@") ||
        die "cannot download these; install them yourself, then try again: $*"
    for package in "$work"/*.deb; do
        dpkg -x "$package" "$TOOLS"
        rm "$package"
    done
}

# need_program PROGRAM PACKAGE...
need_program() { has "$1" || unpack "${@:2}"; }

need_faketime() {
    local library
    for library in {,"$TOOLS"}/usr/lib{/*-linux-gnu,64,}/faketime/libfaketime.so.1; do
        [[ -f $library ]] && return
    done
    unpack libfaketime
}

# build_guests TARGET PACKAGE...: into $TARGET/guests/TARGET/guest/, where they never wait for a build of the host.
build_guests() {
    local target=$1 packages=("${@:2}")
    need_targets "$target"
    say "building for $target: ${packages[*]}"
    cargo build --quiet --locked --profile guest --target "$target" --target-dir "$TARGET/guests" \
        "${packages[@]/#/--package=}"
}
