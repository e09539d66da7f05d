# Shared by install-peers and install-servers, which source it.
tools="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools"
mkdir -p "$tools/bin"
tools=$(cd "$tools" && pwd -P)

# once FOLDER INSTALLER PIN...
once() {
  local folder=$tools/$1 installer=$2
  shift 2
  [ "$(cat "$folder/.installed" 2>/dev/null)" = "$*" ] && return
  echo "Installing $*" >&2
  rm -rf "$folder"
  "$installer" "$folder" "$@"
  echo "$*" >"$folder/.installed"
}

# link PROGRAM...
link() {
  ln -sf "$@" "$tools/bin/"
}

install_python() {
  uv venv --quiet --no-project "$1"
  uv pip install --quiet --compile-bytecode --python "$1/bin/python" "${@:2}"
}

install_node() {
  local new_enough='const [a, b] = process.versions.node.split(".").map(Number); process.exit(+(a * 100 + b < 2219))'
  if node -e "$new_enough" 2>/dev/null; then
    mkdir -p "$1/bin"
    ln -s "$(command -v node)" "$(command -v npm)" "$1/bin/"
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge "$2" >/dev/null
  else
    echo "The Inspector needs Node 22.19 or later. Install it, or micromamba, and run this again." >&2
    exit 1
  fi
  link "$1/bin/node"
}

install_npm() {
  mkdir -p "$1"
  echo '{"private": true}' >"$1/package.json"
  npm install --prefix "$1" --silent --no-audit --no-fund --no-package-lock --ignore-scripts "${@:2}"
}
