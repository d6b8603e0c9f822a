# A file-backed Temporal server. Its Web UI is 1000 ports higher.
port=${TEMPORAL_PORT:-27233}
PATH=$PATH:$PWD/bin

install() {
  has temporal && return
  install_x86_program temporal "Temporal's CLI (https://docs.temporal.io/cli)" temporalio-cli
}

serve() {
  mkdir -p data
  # Trades memory for CPU, of which the tests are short.
  export GOGC=400
  # The default of 20 polls a second makes each step of a workflow wait up to 100 ms.
  exec temporal server start-dev --ip 127.0.0.1 --port "$port" --db-filename data/temporal.db --log-level warn \
    --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=normal \
    --dynamic-config-value history.transferProcessorMaxPollRPS=1000 \
    --dynamic-config-value frontend.enableServerVersionCheck=false
}

is_ready() { temporal workflow list --address "127.0.0.1:$port" --namespace default --limit 1 --command-timeout 10s; }

addresses() {
  print_export TEMPORAL_ADDRESS "127.0.0.1:$port"
  printf 'export PATH="$PATH":%q\n' "$PWD/bin"
}
