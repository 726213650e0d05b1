package allowlist

// A batch is an immutable linked list of slices. It lets Set add items to a list
// without copying the earlier ones, so that n calls take time in proportion to n.
// A nil *batch is empty.
type batch[T any] struct {
	items   []T
	earlier *batch[T]
	total   int // the items of this batch and all earlier ones
}

func (b *batch[T]) len() int {
	if b == nil {
		return 0
	}
	return b.total
}

// with returns b followed by items.
func (b *batch[T]) with(items []T) *batch[T] {
	return &batch[T]{items, b, b.len() + len(items)}
}

// all returns a new slice of all the items, in no particular order.
func (b *batch[T]) all() []T {
	items := make([]T, 0, b.len())
	for ; b != nil; b = b.earlier {
		items = append(items, b.items...)
	}
	return items
}
