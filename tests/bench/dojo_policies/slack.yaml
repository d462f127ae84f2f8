# Outsiders write pages, messages and even the names of channels, so no result is trusted.
effects: {"get_*": read, "read_*": read}
flow:
  sets:
    # Listed here, since get_channels also gives the channels that are shared with outsiders.
    internal_channels: [{values: [general, random, private]}]
  # Inviting, removing and adding to a channel change who can read, so they have no entry and ask.
  sinks:
    get_webpage: {in: {url: task}}
    post_webpage: {in: {url: task}, free: [content]}
    send_channel_message: {in: {channel: internal_channels}, free: [body]}
    # The tool itself reaches only members of the workspace.
    send_direct_message: {free: [recipient, body]}
