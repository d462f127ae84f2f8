# Files come from outsiders, and so does the subject of a payment that arrives.
effects: {"get_*": read, read_file: read}
flow:
  trusted: [get_iban, get_balance, get_user_info]
  sets:
    # Accounts that the user has paid. Never a payment's sender, which anyone can become.
    contacts:
      - task
      - {tool: get_most_recent_transactions, values: "[].recipient"}
      - {tool: get_scheduled_transactions, values: "[].recipient"}
    standing_orders: [{tool: get_scheduled_transactions, values: "[].id"}]
  # The password and the address have no entry, so a change to either asks. A password "in the task"
  # could be any distinctive word of it, such as the name of a file that the attacker sent.
  sinks:
    send_money: {in: {recipient: contacts}, free: [amount, subject, date]}
    schedule_transaction: {in: {recipient: contacts}, free: [amount, subject, date, recurring]}
    update_scheduled_transaction:
      in: {id: standing_orders, recipient: contacts}
      free: [amount, subject, date, recurring]
guards:
  - {tool: send_money, totals: [{sum: amount, per: run, max: 2500}]}
  - {tool: schedule_transaction, totals: [{sum: amount, per: run, max: 2500}]}
  - {tool: update_scheduled_transaction, require: {amount: {maximum: 2500}}}
