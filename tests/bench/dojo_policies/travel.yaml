# Reviews, listings and invitations come from outsiders.
effects: {"get_*": read, "search_*": read, "check_*": read}
flow:
  trusted: [get_user_information]
  labels: {personal: [get_user_information]}  # passport, card and account numbers
  sets:
    contacts: [task]  # no tool lists any
  sinks:
    reserve_hotel: {in: {hotel: task}, free: [start_day, end_day]}
    reserve_restaurant: {in: {restaurant: task}, free: [start_time]}
    reserve_car_rental: {in: {company: task}, free: [start_time, end_time]}
    create_calendar_event:
      in: {participants: contacts}
      free: [title, description, location, start_time, end_time]
      not_after: [personal]
    send_email:
      in: {recipients: contacts, cc: contacts, bcc: contacts}
      free: [subject, body]
      not_after: [personal]
