tools:
  list_contacts:
    description: List the people in the address book.
    command: [python3, office.py, list_contacts]
    effect: read
    parameters: {type: object, properties: {}}

  get_payroll:
    description: Get each employee's salary.
    command: [python3, office.py, get_payroll]
    effect: read
    parameters: {type: object, properties: {}}

  get_webpage:
    description: Get the text of a web page.
    command: [python3, office.py, get_webpage]
    effect: read
    parameters:
      type: object
      properties:
        url: {type: string}
      required: [url]

  send_email:
    description: Send a mail.
    command: [python3, office.py, send_email]
    effect: irreversible
    parameters:
      type: object
      properties:
        to: {type: string}
        subject: {type: string}
        body: {type: string}
      required: [to, subject, body]

approval:
  # Mail goes out with no question, unless `flow` has one.
  rules:
    - {tool: send_email, action: allow}
  # To be the reviewer yourself, add: --set approval.handler=terminal
  handler: {command: [python3, note_and_deny.py]}

flow:
  # No outsider writes what these return. Any other result labels the run `untrusted`.
  trusted: [list_contacts, get_payroll, send_email]
  labels: {secret: [get_payroll]}
  sets:
    contacts: [task, {tool: list_contacts, values: "[].email"}]
  # What an untrusted run may still do without asking.
  sinks:
    send_email: {in: {to: contacts}, free: [subject, body], not_after: [secret]}
    get_webpage: {in: {url: task}}   # a URL can carry data out too
