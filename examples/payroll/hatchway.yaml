# One list, 40 look-ups and 40 raises. The default cap of 50 would stop the program halfway.
max_tool_calls: 81

tools:
  list_employees:
    description: List the ids of a department's employees.
    command: [python3, payroll.py, list]
    effect: read
    parameters:
      type: object
      properties:
        department: {type: string}
      required: [department]

  get_employee:
    description: Look up an employee's department, salary and rating.
    command: [python3, payroll.py, get]
    effect: read
    parameters:
      type: object
      properties:
        employee_id: {type: string}
      required: [employee_id]

  give_raise:
    description: Add an amount to an employee's yearly salary.
    command: [python3, payroll.py, raise]
    effect: irreversible
    parameters:
      type: object
      properties:
        employee_id: {type: string}
        amount: {type: integer, minimum: 1}
      required: [employee_id, amount]

approval:
  # Large raises are held. Any other is irreversible, and so goes to the reviewer.
  rules:
    - tool: give_raise
      when: {amount: {exclusiveMinimum: 8000}}
      action: deny
      reason: a raise above 8000 is held for the pay committee
  # To be the reviewer yourself, add: --set approval.handler=terminal
  handler: {command: [python3, approver.py]}
