# Three tools that run on the host. The program can call them, and can do nothing else there.
tools:
  list_orders:
    description: List the ids of all orders.
    command: [python3, orders.py, list]
    effect: read
    parameters: {type: object, properties: {}}
    returns: {type: array, items: {type: string}}

  get_order:
    description: Look up an order's customer, total, status and the amount refunded so far.
    command: [python3, orders.py, get]
    effect: read
    parameters:
      type: object
      properties:
        order_id: {type: string}
      required: [order_id]
    returns:   # so that a model, under `hatchway ask`, need not guess
      type: object
      properties:
        customer: {type: string}
        total: {type: number}
        status: {type: string}
        refunded: {type: number}

  issue_refund:
    description: Refund an amount of an order.
    command: [python3, orders.py, refund]
    effect: irreversible
    parameters:
      type: object
      properties:
        order_id: {type: string}
        amount: {type: number}
      required: [order_id, amount]

approval:
  # Small refunds run by rule. Any other goes to the reviewer.
  rules:
    - {tool: issue_refund, when: {amount: {minimum: 0, maximum: 100}}, action: allow}
  # To be the reviewer yourself, add: --set approval.handler=terminal
  handler: {command: [python3, reviewer.py]}

# The rule sees one call, so alone it would pass ten refunds of 89. Totals add them up, over all runs.
guards:
  - tool: issue_refund
    lookup: {order: {tool: get_order, with: {order_id: order_id}}}   # the host makes this read itself
    require: {order.status: {enum: [damaged, late, lost]}}           # or else the reviewer is asked
    totals:
      - {sum: amount, per: order_id, max: 100}                       # likewise
      - {sum: amount, per: order_id, max: order.total, else: deny}
