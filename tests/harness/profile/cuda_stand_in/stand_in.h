/* A stand-in for NVIDIA's driver and for CUPTI in one library, on NVIDIA's own headers. Its GPU does nothing,
 * but takes exactly the time that it is told to. STAND_IN_FAULT in the environment plants a fault of CUPTI.
 */
#pragma once

#include <cuda.h>

/* Queues a kernel behind the stream's earlier work, or with a NULL symbol a copy to the host. */
void stand_in_launch(const char *symbol, unsigned device, unsigned stream, double ms);
/* Spins until all the work has ended, as the driver does by default. */
void stand_in_synchronize(void);
