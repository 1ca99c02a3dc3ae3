package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/awp-edge/awp-edge/internal/exactjson"
)

// VendorPrefix starts the name of everything that awp-edge adds to the protocol.
const VendorPrefix = "x-awpedge."

// Vendor holds an object's vendor fields by their full names, such as
// "x-awpedge.joint_limits". On the wire they stand beside the object's own fields.
type Vendor map[string]any

// Decode reads one field into a Go value.
func (v Vendor) Decode(name string, into any) error {
	value, ok := v[name]
	if !ok {
		return fmt.Errorf("no field %s", name)
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return exactjson.Unmarshal(data, into)
}

// marshalWithVendor needs plain to encode as an object with at least one field.
func marshalWithVendor(plain any, vendor Vendor) ([]byte, error) {
	own, err := json.Marshal(plain)
	if err != nil || len(vendor) == 0 {
		return own, err
	}
	extra, err := json.Marshal(vendor)
	if err != nil {
		return nil, err
	}
	own[len(own)-1] = ','
	return append(own, extra[1:]...), nil
}

func unmarshalWithVendor(data []byte, plain any, vendor *Vendor) error {
	*vendor = nil
	if err := exactjson.Unmarshal(data, plain); err != nil || !bytes.Contains(data, []byte(`"x-`)) {
		return err
	}
	if err := exactjson.Unmarshal(data, vendor); err != nil {
		return err
	}
	for name := range *vendor {
		if !strings.HasPrefix(name, "x-") {
			delete(*vendor, name)
		}
	}
	return nil
}

type plainChannel Channel

// MarshalJSON adds the vendor fields.
func (c Channel) MarshalJSON() ([]byte, error) {
	return marshalWithVendor(plainChannel(c), c.Vendor)
}

// UnmarshalJSON keeps the vendor fields.
func (c *Channel) UnmarshalJSON(data []byte) error {
	return unmarshalWithVendor(data, (*plainChannel)(c), &c.Vendor)
}

type plainEnvelope Envelope

// MarshalJSON adds the vendor fields.
func (e Envelope) MarshalJSON() ([]byte, error) {
	return marshalWithVendor(plainEnvelope(e), e.Vendor)
}

// UnmarshalJSON keeps the vendor fields.
func (e *Envelope) UnmarshalJSON(data []byte) error {
	return unmarshalWithVendor(data, (*plainEnvelope)(e), &e.Vendor)
}

type plainSafetyPolicy SafetyPolicy

// MarshalJSON adds the vendor fields.
func (p SafetyPolicy) MarshalJSON() ([]byte, error) {
	return marshalWithVendor(plainSafetyPolicy(p), p.Vendor)
}

// UnmarshalJSON keeps the vendor fields.
func (p *SafetyPolicy) UnmarshalJSON(data []byte) error {
	return unmarshalWithVendor(data, (*plainSafetyPolicy)(p), &p.Vendor)
}

type plainActionStatus ActionStatus

// MarshalJSON adds the vendor fields.
func (s ActionStatus) MarshalJSON() ([]byte, error) {
	return marshalWithVendor(plainActionStatus(s), s.Vendor)
}

// UnmarshalJSON keeps the vendor fields.
func (s *ActionStatus) UnmarshalJSON(data []byte) error {
	return unmarshalWithVendor(data, (*plainActionStatus)(s), &s.Vendor)
}
