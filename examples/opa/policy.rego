package hatchway

default decision := {"action": "deny", "reason": "the policy does not know this tool"}

decision := {"action": "allow"} if input.tool == "stage"

decision := release if input.tool == "release"

release := {"action": "deny", "reason": "only an owner may release a service"} if {
	not is_owner
} else := {"action": "deny", "reason": "stage the service first"} if {
	not was_staged
} else := {"action": "ask", "reason": "the run is untrusted"} if {
	"untrusted" in input.labels
} else := {"action": "allow"}

is_owner if input.caller in data.owners[input.arguments.service]

was_staged if {
	some call in input.calls
	call.tool == "stage"
	call.arguments.service == input.arguments.service
	call.outcome in {"ok", "replayed"}
}
