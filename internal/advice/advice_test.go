package advice

import "testing"

func TestTheRemedyFitsTheCause(t *testing.T) {
	for _, c := range []struct{ why, detail, cause, remedy string }{
		{"AWP_ENVELOPE_EXCEEDED", "too far", "too far", stayInside},
		{"AWP_ENVELOPE_EXCEEDED", "too often; submit less often", "too often", "submit less often"},
		{"approval_timeout", "no operator decided in time", "no operator decided in time", "have one watch the console, and submit it again"},
		{"approval_denied", "not now; later", "an operator denied it: not now; later", "ask the operator why"},
		{"e_stop", "smoke; stand back", "the e-stop is engaged: smoke; stand back", Release},
		{"never_heard_of", "", "never heard of", ""},
	} {
		if cause, remedy := For(c.why, c.detail); cause != c.cause || remedy != c.remedy {
			t.Errorf("%s with %q has the cause %q and the remedy %q", c.why, c.detail, cause, remedy)
		}
	}
}
