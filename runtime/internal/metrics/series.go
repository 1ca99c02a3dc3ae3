package metrics

import "github.com/awp-edge/awp-edge/internal/status"

// describe puts no agent's text in a label: an agent could fill the fleet's database with series.
func describe(s scope, d *status.Document) {
	s.with("robot", d.Name).with("version", d.Version).with("mode", string(d.World.Mode)).gauge("info", "Always 1.", 1)
	s.flag("control_answering", "Whether the control thread answers.", d.Control.Answering)
	s.gauge("control_priority", "The control thread's SCHED_FIFO priority, or 0.", float64(d.Control.Priority))
	s.gauge("control_connections", "Open control connections.", float64(d.World.Connections))
	s.counter("control_refused_connections", "Connections beyond a limit.", d.Control.RefusedConnections)
	s.counter("control_dropped_connections", "Connections that did not read.", d.Control.DroppedConnections)
	s.counter("control_pauses", "Periods in which a connection had used up its share of the control thread.", d.Control.Pauses)
	s.gauge("sessions", "Open sessions.", float64(len(d.World.Sessions)))
	s.gauge("pending_approvals", "Actions that await an operator.", float64(len(d.World.Approvals)))
	for _, e := range d.World.Embodiments {
		s.with("embodiment", e.ID).flag("estop_engaged", "Whether the e-stop is engaged.", e.EStop)
	}
	for _, answer := range d.Answers {
		s.with("embodiment", answer.Embodiment).flag("moving", "Whether motion is commanded.", answer.Moving)
	}
	for _, arm := range d.Arms {
		describeArm(s.with("arm", arm.ID), arm)
		for _, group := range arm.Groups {
			s := s.with("embodiment", group.Embodiment)
			s.gauge("lag_seconds", "How far the command trails a moving stream or chunk.", seconds(group.LagNS))
			s.flag("limited", "Whether a limit alters the motion, or holds it far back.", group.Clamped)
		}
	}
	for _, camera := range d.Cameras {
		s := s.with("camera", camera.ID)
		s.flag("camera_stale", "Whether the camera has stopped giving pictures.", camera.Stale)
		s.counter("camera_captures", "Pictures taken.", camera.Captures)
		s.counter("camera_damaged_pictures", "Pictures that the driver dropped as damaged, or that were found not to decode.", camera.Damaged)
		s.counter("camera_failures", "Failures to open or read the camera.", camera.Failures)
	}
	for _, sensor := range d.Sensors {
		s := s.with("sensor", sensor.ID)
		s.flag("sensor_stale", "Whether the sensor has stopped giving samples.", sensor.Stale)
		s.counter("sensor_samples", "Samples published.", sensor.Samples)
		s.counter("sensor_skipped_samples", "Samples that a newer one replaced before they were read.", sensor.Skipped)
		s.counter("sensor_damaged_samples", "Samples refused, as for a wrong type or shape.", sensor.Damaged)
		s.counter("sensor_failures", "Failures to open or read the sensor.", sensor.Failures)
	}
	for _, session := range d.Frames {
		for _, channel := range session.Channels {
			describeChannel(s.with("session", session.ID).with("channel", channel.Name).with("binding", channel.Binding), channel)
		}
	}
	s.counter("audit_records", "Records written.", d.Audit.Records)
	s.counter("audit_lost_records", "Records lost.", d.Audit.LostRecords)
	s.counter("audit_write_errors", "Failed writes.", d.Audit.WriteErrors)
	s.gauge("audit_disk_bytes", "Size of the audit directory.", float64(d.Audit.DiskBytes))
}

func describeArm(s scope, arm status.Arm) {
	s.flag("servo_fault", "Whether a fault or a lost servo has engaged the e-stop, until its release.", arm.Fault != "")
	s.gauge("servo_priority", "The loop's SCHED_FIFO priority, or 0.", float64(arm.Priority))
	s.counter("servo_losses", "Servos that died or hung.", arm.Losses)
	s.counter("servo_ticks", "Ticks run.", arm.Ticks)
	s.counter("servo_late_ticks", "Ticks that began over a quarter of a period late.", arm.LateTicks)
	s.counter("servo_missed_ticks", "Periods that passed without a tick.", arm.MissedTicks)
	s.counter("servo_blind_ticks", "Ticks without a good reading.", arm.BlindTicks)
	s.counter("servo_clamped_ticks", "Ticks in which a limit altered the motion.", arm.ClampedTicks)
	s.counter("servo_answered_ticks", "Ticks that waited for a policy's answer, and wrote it.", arm.AnsweredTicks)
	s.counter("servo_unanswered_ticks", "Ticks that waited for a policy's answer in vain.", arm.UnansweredTicks)
	s.counter("servo_applied_setpoints", "Setpoints applied.", arm.SetpointsApplied)
	s.counter("servo_refused_setpoints", "Setpoints refused.", arm.SetpointsRefused)
	s.counter("servo_unaudited_records", "States and setpoints that did not reach the audit log.", arm.AuditDropped)
	s.counter("servo_dropped_reports", "Reports of progress that the gateway was too far behind for.", arm.ReportsDropped)
	s.histogram("servo_lateness", "From a tick's deadline to its start.", arm.Lateness)
	s.histogram("servo_work", "From a tick's start to its end.", arm.Work)
	s.histogram("setpoint_to_driver", "From the sending of a setpoint to its write to the driver.", arm.SetpointToDriver)
}

func describeChannel(s scope, channel status.Channel) {
	s.counter("channel_frames", "Frames carried.", channel.Frames)
	s.counter("channel_dropped_frames", "Frames dropped.", channel.Dropped)
	s.flag("channel_stale", "Whether the source is silent.", channel.Stale)
	s.flag("channel_degraded", "Whether the channel has lost frames that it promised.", channel.Degraded)
	s.flag("channel_hoarding", "Whether the reader holds on to its frames.", channel.Hoarding)
	if latency := channel.Latency; latency != nil {
		s.gauge("channel_latency_median_seconds", "Median latency in the last telemetry window.", seconds(latency.P50))
		s.gauge("channel_latency_max_seconds", "Greatest latency in the last telemetry window.", seconds(latency.Max))
	}
}
