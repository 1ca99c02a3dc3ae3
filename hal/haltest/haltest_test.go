package haltest_test

import "testing"

// An example gets no testing.T, so this runs it.
func TestExample(t *testing.T) { testContract(t) }
