package cellqueue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestClock(t *testing.T) {
	now := time.Now()
	later := now.Add(time.Minute)
	var c clock
	c.observe(now.Add(-time.Minute), now)
	require.Equal(t, -time.Minute, c.offset)

	c = clock{}
	c.observe(now.Add(-20*time.Minute), now)
	require.Zero(t, c.offset, "one reading is not enough for a large offset")
	c.observe(later.Add(-20*time.Minute), later)
	require.Equal(t, -20*time.Minute, c.offset)

	c = clock{}
	c.observe(time.Unix(0, 0), now)
	c.observe(time.Unix(0, 0), later)
	require.Zero(t, c.offset, "a stopped clock")
	c.observe(time.Unix(60, 0), later.Add(time.Minute))
	require.Equal(t, -maxOffset, c.offset)
}
