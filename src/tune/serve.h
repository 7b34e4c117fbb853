// The worker's side: it owns the device, and answers requests until the socket closes.
#pragma once

// The process's exit status.
int serve_requests(void);
