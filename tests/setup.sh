# shellcheck shell=bash
# Helpers that install and build what tests and demos need. Source this file from the top of the repository.
# They install only what is missing, and need no root: packages are unpacked into .tools/.

CARGO=${CARGO:-cargo}
TARGET=${CARGO_TARGET_DIR:-$PWD/target}
TOOLS=$PWD/.tools/root
PATH=$PATH:$TOOLS/usr/bin
# Every package that is a handler.
# shellcheck disable=SC2034
GUESTS=(probe fetch tcp files noop command hello import batch pipeline billing sql-probe stamp)
# The debug binary, and the system tests. Cargo picks features anew for each selection of packages and targets. This one
# selects the whole workspace with a test, as `cargo test` does, so wasmtime is compiled once.
# shellcheck disable=SC2034
HOST_TARGETS=(--workspace --bin wasmcron --test system)

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

need_rust() {
    # A shell that has just run rustup's installer does not have its directory on the PATH yet.
    has cargo || PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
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

# apt-get with package lists of our own, since updating the system's takes root.
own_apt() {
    local work=$PWD/.tools/apt
    local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")
    [[ $EUID == 0 ]] && apt+=(-o APT::Sandbox::User=root)
    mkdir -p "$work/lists/partial" "$work/cache"
    (cd "$work" && "${apt[@]}" update >&2 && "${apt[@]}" "$@")
}

# unpack PACKAGE...: these Debian packages, without their dependencies, into $TOOLS.
unpack() {
    has apt-get || die "install these with your system's package manager, then try again: $*"
    say "unpacking into .tools/: $*"
    own_apt download "$@" || die "cannot download these; install them yourself, then try again: $*"
    local package folder
    # Some packages put their files in /bin or /lib, which on the system are links into /usr.
    for folder in bin lib sbin; do
        mkdir -p "$TOOLS/usr/$folder"
        [[ -e $TOOLS/$folder ]] || ln -s "usr/$folder" "$TOOLS/$folder"
    done
    for package in .tools/apt/*.deb; do
        dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$TOOLS"
        rm "$package"
    done
}

# need_program PROGRAM PACKAGE...
need_program() { has "$1" || unpack "${@:2}"; }

# Debian keeps these programs off the PATH. The versions are those of Debian 12.
need_postgres() {
    has initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
        compgen -G "$TOOLS/usr/lib/postgresql/*/bin/initdb" >/dev/null ||
        unpack postgresql-15 postgresql-client-15 libpq5 libgssapi-krb5-2 libk5crypto3 libkeyutils1 libkrb5-3 \
            libkrb5support0 libicu72 libldap-2.5-0 libreadline8 libsasl2-2 libxml2
}

need_redis() { need_program redis-server redis-server redis-tools libatomic1 libjemalloc2 liblzf1; }

# Debian 12's is too old.
need_node() {
    local prefix=$PWD/.tools/node
    [[ -d $prefix ]] && PATH=$prefix/bin:$PATH
    has npm && has node && node -e 'process.exit(process.features.require_module ? 0 : 1)' && return
    has micromamba || die "Node.js 20.19, 22.12 or later is missing; install it, or micromamba for this script to get it with"
    say "installing into .tools/: nodejs"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge nodejs=22
    PATH=$prefix/bin:$PATH
}

# Graphile Worker needs a later Node.js than all else. This one stays off the PATH, so that no other figure depends on it.
need_node_22() {
    local prefix=$PWD/.tools/node-22
    [[ -x $prefix/bin/node ]] && return
    if node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2218 ? 1 : 0)'; then
        mkdir -p "$prefix/bin"
        ln -sf "$(command -v node)" "$prefix/bin/node"
        return
    fi
    has micromamba || die "Node.js 22.18 or later is missing; install it, or micromamba for this script to get it with"
    say "installing into .tools/: nodejs 22"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge nodejs=22
}

# need_packages DIR: those of its package-lock.json.
need_packages() {
    need_node
    [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] && return
    say "installing into $1/: its npm packages"
    npm --prefix "$1" ci --ignore-scripts --no-audit --no-fund --loglevel=error
}

need_clients() {
    has curl || die "curl is missing; on Debian: apt-get install curl"
    need_packages tests/clients
}

# Sets CHROMIUM. A copy in .tools/ gets a launcher that points it at its libraries and fonts.
need_chromium() {
    local own=$PWD/.tools/chromium
    [[ -x $own ]] || CHROMIUM=${CHROMIUM:-$(PATH=${PATH//$TOOLS/} command -v chromium chromium-browser | head -1 || true)}
    export CHROMIUM=${CHROMIUM:-$own}
    [[ -x $CHROMIUM ]] && return
    has apt-get || die "Chromium is missing; install it, or name it in CHROMIUM"
    local packages
    mapfile -t packages < <(own_apt --simulate --no-install-recommends install chromium fonts-inter |
        awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }')
    unpack "${packages[@]}"
    cat >.tools/fonts.conf <<END
<fontconfig><dir>$TOOLS/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir>$TOOLS/font-cache</cachedir>
<alias><family>system-ui</family><prefer><family>Inter</family></prefer></alias></fontconfig>
END
    cat >"$CHROMIUM" <<END
#!/bin/sh
libraries='$TOOLS/usr/lib/$(uname -m)-linux-gnu'
export LD_LIBRARY_PATH="\$libraries:\$libraries/pulseaudio:$TOOLS/lib/$(uname -m)-linux-gnu"
export FONTCONFIG_FILE='$PWD/.tools/fonts.conf'
exec '$TOOLS/usr/lib/chromium/chromium' "\$@"
END
    chmod +x "$CHROMIUM"
}

need_go() {
    local prefix=$PWD/.tools/go
    [[ -d $prefix ]] && PATH=$prefix/bin:$PATH
    has go && go -C guest-sdk/go list -m >/dev/null 2>&1 && return
    has micromamba || die "Go 1.26 or later is missing; install it, or micromamba for this script to get it with"
    say "installing into .tools/: go"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge go-nocgo=1.26
    PATH=$prefix/bin:$PATH
}

need_python() {
    local prefix=$PWD/.tools/python
    [[ -d $prefix ]] && PATH=$prefix/bin:$PATH
    has python3 && python3 -c 'import sys, pip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    has micromamba || die "Python 3.11 or later with pip is missing; install it, or micromamba for this script to get it with"
    say "installing into .tools/: python"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge python=3.13 pip
    PATH=$prefix/bin:$PATH
}

# need_python_packages LIST NAME: into .tools/NAME/, and again when the list or the Python changes.
need_python_packages() {
    need_python
    local target=$PWD/.tools/$2 wanted
    wanted=$(python3 --version && cat "$1")
    [[ -f $target/installed && $(<"$target/installed") == "$wanted" ]] && return
    say "installing into .tools/: the packages of $1"
    rm -rf "$target"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --no-warn-conflicts \
        --no-compile --target "$target" --requirement "$1"
    echo "$wanted" >"$target/installed"
}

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
