package hal_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

// counterDriver makes sensors that count in steps. A program offers it with drivers.Sensors["counter"] before edge.Init.
type counterDriver struct{}

type counterOptions struct {
	Step uint32 `toml:"step"`
}

func (counterDriver) Check(config hal.SensorConfig) error {
	if config.DType != "uint32" || !slices.Equal(config.Shape, []int{1}) {
		return errors.New("a counter gives one uint32")
	}
	return config.Options.Decode(&counterOptions{}) // refuses unknown keys
}

func (counterDriver) Open(config hal.SensorConfig) (hal.Sensor, error) {
	c := &counter{period: time.Duration(float64(time.Second) / config.RateHz)}
	return c, config.Options.Decode(&c.counterOptions)
}

type counter struct {
	counterOptions
	period time.Duration
	count  uint32
}

// Read waits for a new sample, and writes it into the memory that policies read.
func (c *counter) Read(ctx context.Context, buffer []byte) (hal.Sample, error) {
	select {
	case <-ctx.Done():
		return hal.Sample{}, ctx.Err()
	case <-time.After(c.period):
	}
	c.count += c.Step
	binary.LittleEndian.PutUint32(buffer, c.count)
	return hal.Sample{Bytes: 4, CapturedNS: rt.Now()}, nil
}

func (c *counter) Close() error { return nil }

// A whole sensor driver, called as the runtime calls it. docs/drivers.md has an arm's.
func ExampleSensorDriver() {
	var driver hal.SensorDriver = counterDriver{}
	config := hal.SensorConfig{ID: "counter", DType: "uint32", Shape: []int{1}, RateHz: 1000, Options: "step = 5"}
	if err := driver.Check(config); err != nil {
		log.Fatal(err)
	}
	sensor, err := driver.Open(config)
	if err != nil {
		log.Fatal(err)
	}
	defer sensor.Close()

	buffer := make([]byte, config.Bytes())
	for range 2 {
		if _, err := sensor.Read(context.Background(), buffer); err != nil {
			log.Fatal(err)
		}
		fmt.Println(binary.LittleEndian.Uint32(buffer))
	}
	// Output:
	// 5
	// 10
}
