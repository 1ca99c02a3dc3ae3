package actions

import "github.com/awp-edge/awp-edge/internal/packed"

// object is a JSON schema under construction.
type object = map[string]any

var (
	positive = object{"type": "number", "exclusiveMinimum": 0}
	fraction = object{"type": "number", "exclusiveMinimum": 0, "maximum": 1}
	joints   = numbers(1, packed.MaxJoints)
)

func numbers(least, most int) object {
	return object{"type": "array", "items": object{"type": "number"}, "minItems": least, "maxItems": most}
}

func record(properties object, required ...string) object {
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

// joinable is a record that also takes the embodiments which are to stop together with this one.
func joinable(properties object, required ...string) object {
	properties["together"] = object{"type": "array", "items": object{"type": "string", "maxLength": 64}, "maxItems": 16}
	return record(properties, required...)
}
