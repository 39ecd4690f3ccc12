# shellcheck shell=bash
# Installing and configuring, for ./sedum and scripts/test. System packages go by Debian's names,
# and come from apt or, on a Mac, from Homebrew. All else goes under build/deps.
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
deps=${SEDUM_DEPS_DIR:-$root/build/deps}
PATH=$deps/rust/bin:$deps/cmake/bin:$PATH:${HOME:-}/.cargo/bin
system_python=python3

say() { echo "sedum: $*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }
have_header() { c++ -E -x c++ -include "$1" /dev/null &>/dev/null; }
is_mac() { [[ $(uname) == Darwin ]]; }
processor_count() { nproc; }
lock_descriptor() { flock "$1"; }

project_version() { sed -n 's/^project(sedum VERSION \([^ ]*\).*/\1/p' "$root/CMakeLists.txt"; }

# Runs a command, and shows what it printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "\`$*\` failed:"$'\n'"$output"
}

lock_build() {
  mkdir -p "$root/build" "$deps"
  exec 9>"$root/build/lock"
  lock_descriptor 9
}

unlock_build() { exec 9>&-; }

apt_install() {
  (($#)) || return 0
  have apt-get || die "install your system's equivalent of these Debian packages: $*"
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  say "installing $*"
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" apt-get install --yes --no-install-recommends "$@"
}

conda_install() {
  quietly micromamba create --yes --override-channels --channel conda-forge --prefix "$@"
}

make_venv() {
  "$system_python" -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  quietly "$system_python" -m venv --clear "$1"
  quietly "$1/bin/pip" install "${@:2}"
}

# fetch_archive URL SHA256 FOLDER unpacks the archive there, unless that folder exists.
fetch_archive() {
  [[ ! -d $3 ]] || return 0
  say "downloading $1"
  rm -rf "$3.part"
  mkdir -p "$3.part"
  quietly curl --proto '=https' -sSfL --retry 3 -o "$3.part/archive" "$1"
  [[ $(cmake -E sha256sum "$3.part/archive") == "$2 "* ]] || die "$1 does not match its checksum"
  quietly cmake -E chdir "$3.part" cmake -E tar xf archive
  rm "$3.part/archive"
  mv "$3.part" "$3"
}

install_rust() {
  if [[ -d $deps/rustup ]]; then export RUSTUP_HOME=$deps/rustup; fi
  local minor
  minor=$(cargo --version 2>/dev/null | cut -d. -f2) || true
  ((${minor:-0} < 91)) || return 0
  say "installing Rust"
  if have micromamba; then
    conda_install "$deps/rust" "rust>=1.91"
  else
    have curl || apt_install curl ca-certificates
    export RUSTUP_HOME=$deps/rustup
    curl --proto '=https' -sSf https://sh.rustup.rs | CARGO_HOME=$deps/rust sh -s -- -y --no-modify-path
  fi
  hash -r
}

install_rust_target() {
  [[ ! -d $(rustc --print target-libdir --target "$1") ]] || return 0
  say "installing Rust's library for $1"
  if [[ -d $deps/rust/conda-meta ]]; then
    quietly micromamba install --yes --override-channels --channel conda-forge \
      --prefix "$deps/rust" "rust-std-$1"
  else
    quietly rustup target add "$1"
  fi
}

install_newer_cmake() {
  if printf 'cmake version 3.25\n%s\n' "$(cmake --version | head -1)" | sort -CV; then return; fi
  say "installing a newer CMake"
  make_venv "$deps/cmake" "cmake>=3.25"
  hash -r
}

install_compiler() {
  local missing=()
  have c++ || missing+=(g++)
  have cmake || missing+=(cmake)
  have ninja || missing+=(ninja-build)
  have_header curl/curl.h || missing+=(libcurl4-openssl-dev ca-certificates)
  have_header histedit.h || missing+=(libedit-dev)
  if ! have micromamba && have apt-get; then
    have glslangValidator || missing+=(glslang-tools)
    have_header vulkan/vulkan_core.h || missing+=(libvulkan-dev)
  fi
  apt_install "${missing[@]}"
}

# A Mac has its own decoder for HEIC and AVIF, and all else works without one.
install_libheif() {
  if ! have apt-get || dpkg -s libheif1 &>/dev/null; then return; fi
  (apt_install libheif1) || say "HEIC and AVIF pictures will not be read"
}

install_build_tools() {
  install_compiler
  install_libheif
  install_newer_cmake
  install_rust
}

# What the tests are compiled with.
install_test_libraries() {
  local missing=()
  have_header gtest/gtest.h || missing+=(libgtest-dev)
  have_header simde/simde-common.h || missing+=(libsimde-dev)
  apt_install "${missing[@]}"
}

# The oracles and the linters. Another version of a linter finds other faults, so they are pinned.
install_test_tools() {
  local missing=()
  have shellcheck || missing+=(shellcheck)
  have ffmpeg || missing+=(ffmpeg)
  # With this, Debian's ffmpeg writes AMR.
  if have apt-get; then
    dpkg -s libavcodec-extra &>/dev/null || missing+=(libavcodec-extra)
    have heif-enc || missing+=(libheif-examples)
  fi
  have espeak-ng || missing+=(espeak-ng)
  is_mac || type pulseaudio pactl &>/dev/null || missing+=(pulseaudio pulseaudio-utils)
  have chromedriver || missing+=(chromium chromium-driver)
  apt_install "${missing[@]}"
  if ! have clang-format-22 || ! have clang-tidy-22; then
    (apt_install clang-format-22 clang-tidy-22) || say "the steps that need clang's tools will fail"
  fi
  if have rustup && ! { cargo clippy --version && cargo fmt --version; } &>/dev/null; then
    quietly rustup component add clippy rustfmt
  fi

  local packages=("transformers==5.*" tokenizers safetensors jinja2 numpy peft gguf sentencepiece
    torchvision pillow num2words openai websockets jsonschema selenium pycparser pytest "ruff==0.16.*" "mypy==1.*")
  # conda-forge's build of this wants an older Transformers.
  local embedder="sentence-transformers>=6"
  if [[ $(cat "$deps/python/packages" 2>/dev/null) != "${packages[*]} $embedder" ]]; then
    say "installing Transformers and the Python tools"
    rm -rf "$deps/python"
    if have micromamba; then
      conda_install "$deps/python" python=3.12 pytorch-cpu "${packages[@]}"
    else
      make_venv "$deps/python" torch "${packages[@]}"
    fi
    quietly "$deps/python/bin/pip" install "$embedder"
    echo "${packages[*]} $embedder" >"$deps/python/packages"
  fi
}

# The page's linter and type checker.
run_web_tool() {
  if have micromamba; then
    [[ -x $deps/web/bin/tsc ]] || conda_install "$deps/web" "typescript=5.9" "biome=2.4"
    CONDA_PREFIX=$deps/web PATH=$deps/web/bin:$PATH "$@"
  else
    have npm || apt_install npm
    npm exec --yes --package typescript@5.9 --package @biomejs/biome@2.4 -- "$@"
  fi
}

# Debian has no actionlint.
run_actionlint() {
  if have micromamba; then
    [[ -x $deps/actionlint/bin/actionlint ]] || conda_install "$deps/actionlint" "actionlint=1.7"
    "$deps/actionlint/bin/actionlint"
  elif have actionlint || is_mac; then
    have actionlint || apt_install actionlint
    actionlint
  else
    say "the workflows are not checked; install actionlint, or micromamba to fetch it with"
  fi
}

install_arm_tools() {
  local missing=()
  have aarch64-linux-gnu-g++ || missing+=(g++-aarch64-linux-gnu)
  have qemu-aarch64 || missing+=(qemu-user)
  have clang++-22 || missing+=(clang-22)
  have llvm-mca-22 || missing+=(llvm-22)
  apt_install "${missing[@]}"
  install_rust_target aarch64-unknown-linux-gnu
}

# configure FOLDER [CMAKE OPTIONS]. A folder that exists is left alone unless there are options.
configure() {
  # This also catches a folder that was moved or copied with its checkout.
  if ! grep -qsFx "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$1/CMakeCache.txt"; then
    quietly cmake --fresh -S "$root" -G Ninja -DSEDUM_DEPS_DIR="$deps" -B "$@"
  elif (($# > 1)) || [[ ! -e $1/build.ninja ]]; then
    quietly cmake -S "$root" -B "$@"
  fi
}

# shellcheck source=scripts/macos.sh
if is_mac; then source "$root/scripts/macos.sh"; fi
