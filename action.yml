name: klogq report
description: Diagnoses Kubernetes control-plane logs, writes the report to the job's summary, and fails at a chosen verdict.
inputs:
  path:
    description: The files, directories, globs, archives or URLs to read, one on each line.
    required: true
  fail-on:
    description: The step fails at this verdict or a worse one. It is unknown, degraded, failing or never.
    default: failing
  options:
    description: Further options of `klogq report`, one on each line, such as `--since=2h`.
    default: ""
outputs:
  verdict:
    description: OK, UNKNOWN, DEGRADED or FAILING.
    value: ${{ steps.report.outputs.verdict }}
runs:
  using: composite
  steps:
    - name: Install klogq, unless it is on the PATH
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
      run: |
        if command -v klogq >/dev/null; then exit 0; fi
        home=$RUNNER_TEMP/klogq
        mkdir -p "$home/bin"
        if [[ $ACTION_REF == v[0-9]* ]]; then
            machine=$(uname -m)
            system=$(uname -s | tr '[:upper:]' '[:lower:]')
            archive=klogq-$ACTION_REF-${machine/arm64/aarch64}-${system/darwin/macos}.tar.gz
            gh release download "$ACTION_REF" --repo "$ACTION_REPOSITORY" --pattern "$archive" --output - |
                tar -xzf - -C "$home/bin"
        else
            cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$home"
        fi
        echo "$home/bin" >>"$GITHUB_PATH"
    - id: report
      name: Diagnose the logs
      shell: bash
      # The inputs reach the script only as variables, so the shell never reads them as code.
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: |
        arguments=(report --format=markdown)
        add_lines() {
            while read -r line; do
                line=${line%$'\r'}
                if [ -n "$line" ]; then arguments+=("$line"); fi
            done <<<"$1"
        }
        if [ -z "${INPUT_PATH//[[:space:]]/}" ]; then
            echo "::error::The input \`path\` is empty."
            exit 2
        fi
        if [ "$INPUT_FAIL_ON" != never ]; then arguments+=("--fail-on=$INPUT_FAIL_ON"); fi
        add_lines "$INPUT_OPTIONS"
        arguments+=(--)
        add_lines "$INPUT_PATH"

        # A message may hold the name of a file, which the runner must not take for a command.
        report=$(mktemp) token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n') status=0
        echo "::stop-commands::$token"
        klogq "${arguments[@]}" >"$report" </dev/null 2>"$report.said" || status=$?
        cat "$report.said"
        echo "::$token::"

        # GitHub drops a summary of more than 1 MiB.
        head -c 1000000 "$report" >>"$GITHUB_STEP_SUMMARY"
        verdict=$(sed -n '1s/^#* \([A-Z]*\).*/\1/p' "$report")
        echo "verdict=$verdict" >>"$GITHUB_OUTPUT"
        case $status in
        3)
            echo "::warning::Some logs were only partly read, so the verdict may miss harm."
            printf '\n**Some logs were only partly read.** The log of this step names them.\n' >>"$GITHUB_STEP_SUMMARY"
            exit 0
            ;;
        4) echo "::error::The verdict on the control plane is $verdict. The job's summary has the report." ;;
        esac
        exit "$status"
