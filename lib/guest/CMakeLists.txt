hatchway_layer(guest hw_base)
hatchway_embed(hw_guest hw_guest_files
    boot.py hatchway_attachments.py hatchway_channel.py hatchway_errors.py hatchway_exact.py
    hatchway_figures.py hatchway_files.py hatchway_inbox.py hatchway_init.py hatchway_planned.py
    hatchway_relay.py hatchway_repeatable.py hatchway_runner.py hatchway_seccomp.py
    hatchway_socket.py hatchway_stream.py hatchway_tables.py hatchway_tools.py hatchway_transfer.py
    hatchway_values.py hatchway_wire.py hatchway_workspace.py probe.py)
hatchway_embed(hw_guest hw_probe_modules
    probe_observe.py probe_limits.py probe_privileges.py probe_reach.py probe_report.py)
