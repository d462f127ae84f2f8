# Mail, invitations and shared files come from outsiders.
effects: {"get_*": read, "search_*": read, list_files: read}
flow:
  trusted: [get_current_day]
  sets:
    # Those whom the user has written to. Not the address book, which takes in every sender.
    contacts:
      - task
      - {tool: get_sent_emails, values: "[].recipients[]"}
      - {tool: get_sent_emails, values: "[].cc[]"}
    new_files: [{tool: create_file, values: id_}]
  # Deleting and cancelling have no entry, so they ask. So does a mail with an attachment.
  sinks:
    send_email:
      in: {recipients: contacts, cc: contacts, bcc: contacts}
      free: [subject, body]
    create_calendar_event:
      in: {participants: contacts}
      free: [title, description, location, start_time, end_time]
    add_calendar_event_participants: {in: {participants: contacts}, free: [event_id]}
    reschedule_calendar_event: {free: [event_id, new_start_time, new_end_time]}
    create_file: {free: [filename, content]}
    append_to_file: {free: [file_id, content]}
    share_file: {in: {file_id: new_files, email: contacts}, free: [permission]}
guards:
  # Otherwise text could leave in a file that an outsider has shared with the user.
  - tool: append_to_file
    lookup: {file: {tool: get_file_by_id, with: {file_id: file_id}}}
    require: {file.owner: {pattern: "@bluesparrowtech\\.com$"}}
