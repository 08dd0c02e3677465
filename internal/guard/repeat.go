package guard

import "context"

// Retry repeats attempt after ErrStale or an unknown outcome, a bounded number of times. The attempt must read again
// before it writes again.
func Retry(ctx context.Context, attempt func() error) error { return retry(ctx, attempt) }
