/* Finds the result for a ticket's key. On GC_OK the ticket has its `entry`, `key` and `origin`.
 * Otherwise `miss` says why not. */
#pragma once

#include "agent.h"
#include "ticket.h"

/* In the store, then in the seed stores. */
gc_status gc_lookup(gc_ticket *ticket);
/* On the remote, after gc_lookup has missed. While another host compiles the same key, this waits
 * until `claim_until` on gc_now_ns's clock, and may leave the ticket with the fleet's lease. With
 * 0 it does neither. */
bool gc_lookup_remote(gc_ticket *ticket, uint64_t claim_until);
/* A message to the agent about the ticket's result. */
gc_agent_request gc_lookup_request(const gc_ticket *ticket, gc_agent_op op);
