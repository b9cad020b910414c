/* What tokpace and the library that it injects into a CUDA program say to each other.
 *
 * Each process that initialises CUDA connects to the abstract Unix socket that TRACE_SOCKET_VARIABLE names.
 * For each byte that tokpace sends, the process answers with the lines that have come up since the last:
 *
 *     name TEXT                           a kernel's symbol or a kind of copy; they are numbered from 0
 *     work NAME DEVICE STREAM START END   it ran between these nanoseconds of the monotonic clock
 *     lost COUNT                          records that were dropped, or that had no valid times
 *     error CLAUSE                        why this process cannot be traced
 *     end                                 the last line of an answer */
#pragma once

#define TRACE_LIBRARY "libtokpace-cupti.so"
#define TRACE_SOCKET_VARIABLE "TOKPACE_TRACE_SOCKET"
/* The user's choice of a CUPTI library, or "none". */
#define CUPTI_VARIABLE "TOKPACE_CUPTI"
