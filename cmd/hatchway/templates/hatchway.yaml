# Hatchway's settings. `hatchway check` checks them; `hatchway tools` shows what a program sees.

sandbox:
  backend: auto # docker if there is an engine, else oci; gvisor gives the program its own kernel
  memory: 1GiB
  timeout: 120s

# The most calls that one program may make, whatever their outcome.
max_tool_calls: 50

# Tools run on the host, in this file's folder. They are the program's only way out.
tools:
  get_stock:
    description: Count each item in stock.
    command: [python3, tools.py, get_stock] # arguments as JSON on stdin, the result on stdout
    effect: read # read, write or irreversible
    parameters: {type: object, properties: {}}

  reorder:
    description: Order more of an item from the supplier.
    command: [python3, tools.py, reorder]
    effect: irreversible # so a reviewer is asked, unless a rule decides
    parameters: # JSON Schema; the order here is the order of the function's arguments
      type: object
      properties:
        item: {type: string}
        quantity: {type: integer, minimum: 1}
      required: [item, quantity]

approval:
  # Where several rules match, deny beats ask, and ask beats allow.
  rules:
    - {tool: reorder, when: {quantity: {maximum: 20}}, action: allow}
    - {tool: reorder, when: {quantity: {minimum: 1000}}, action: deny}
  # Any other order is put to you at the terminal. To have a program decide instead:
  # handler: {command: [python3, reviewer.py]}

# A rule sees one call. A total adds them up, over all runs, so a large order cannot be split.
guards:
  - tool: reorder
    totals:
      - {sum: quantity, per: item, window: 1d, max: 50} # past that, you are asked
