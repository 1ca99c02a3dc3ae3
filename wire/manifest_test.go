package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
)

func TestVendorFieldsStandBesideAnObjectsOwn(t *testing.T) {
	const text = `{"embodiment":"arm","on_violation":"reject","x-awpedge.limits":[1,2]}`
	var envelope Envelope
	var limits []int
	if err := errors.Join(json.Unmarshal([]byte(text), &envelope), envelope.Vendor.Decode(VendorPrefix+"limits", &limits)); err != nil {
		t.Fatal(err)
	}
	again, err := json.Marshal(envelope)
	if err != nil || string(again) != text || len(limits) != 2 {
		t.Errorf("got %s and %v: %v", again, limits, err)
	}
}

func TestShortFormsOfAManifest(t *testing.T) {
	var schema ActionSchema
	if err := json.Unmarshal([]byte(`{"preemption":"queue"}`), &schema); err != nil || fmt.Sprint(schema.Preemption) != "[queue]" {
		t.Errorf("a single policy read as %v: %v", schema.Preemption, err)
	}
	if text, _ := json.Marshal(ChannelGrant{Channel: "c", ChannelID: 1}); string(text) != `{"channel":"c","rate_hz":null,"channel_id":1}` {
		t.Errorf("a per-tick channel is written as %s", text)
	}
}

func TestErrorKeepsItsCodeThroughWrapping(t *testing.T) {
	refusal := Errorf(CodeBusy, "later")
	if CodeOf(fmt.Errorf("submit: %w", refusal)) != CodeBusy || !refusal.Data.Retryable || refusal.Error() != "AWP_BUSY: later" {
		t.Errorf("got %+v", refusal)
	}
}
