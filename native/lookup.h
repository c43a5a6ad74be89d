/* Finds the result for a ticket's key. */
#pragma once

#include "ticket.h"

/* On GC_OK the ticket has its `entry` and `key`. Otherwise `miss` says why not. */
gc_status gc_lookup(gc_ticket *ticket);
