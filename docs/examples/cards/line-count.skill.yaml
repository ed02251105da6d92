name: line-count
description: Count the lines of a text
version: 1.0.0
tags: [text]
license: MIT
side-effects: []
inputs:
  - {name: text, type: string, description: What to count, required: true}
  - {name: skip, type: integer, description: Lines to leave out at the start, default: 0}
outputs:
  - {name: lines, type: string, description: How many there are}
execution:
  script: |
    #!/bin/bash
    printf '%s\n' "$INPUT_text" | tail -n +$((INPUT_skip + 1)) | wc -l | tr -d ' '
tests:
  - name: leaves out a heading
    inputs: {text: "标题\none\ntwo", skip: 1}
    outputs: {lines: "2"}
  - name: needs a text
    error: missing_input
