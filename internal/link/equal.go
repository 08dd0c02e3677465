package link

import "reflect"

// Equal reports whether two entries have the same Fingerprint, and is quicker than taking it.
func (e Entry) Equal(other Entry) bool { return reflect.DeepEqual(&e, &other) }
