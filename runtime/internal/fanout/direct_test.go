package fanout

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

const pictureBytes = 64 << 10

func (r *rig) pooled(maxReaders int) *Pooled {
	return must(r.AddPooled(SourceConfig{Name: "c", MaxPayloadBytes: pictureBytes, RateHz: 30, StaleAfter: time.Minute}, maxReaders, 2))
}

func picture(shade byte) []byte { return bytes.Repeat([]byte{shade}, pictureBytes) }

func commit(p *Pooled, shade byte) { check(p.Commit(rt.Now(), copy(p.Loan(), picture(shade)))) }

func TestStalledSendersKeepTheirFramesAndHurtNobody(t *testing.T) {
	r := newRig(t, false)
	p := r.pooled(1)
	_, live := r.attach(r.open("live", channelC).ID())
	var held []wire.Frame
	for i := range 32 {
		_, stalled := r.attach(r.open(fmt.Sprint(i), channelC).ID())
		defer stalled.Close()
		commit(p, byte(i))
		held = append(held, r.expect(stalled, string(picture(byte(i))), 1, true))
		if f := r.expect(live, string(picture(byte(i))), uint64(i+1), i == 0); &f.Payload[0] != &held[i].Payload[0] {
			t.Fatal("two senders have a copy each")
		}
		if live.(*feed).routing.lent.digest != stalled.(*feed).routing.lent.digest {
			t.Fatal("the frame was hashed twice")
		}
	}
	live.Close()
	for i, f := range held {
		if !bytes.Equal(f.Payload, picture(byte(i))) {
			t.Errorf("lent frame %d changed", i)
		}
	}
}

func TestDirectReaderIsAuditedAndNeverSeesAnOldPicture(t *testing.T) {
	r := newRig(t, false)
	p := r.pooled(1)
	commit(p, 0)
	a := r.open("a", channelC)
	conn, receiver := r.dial("a", 1)
	var first, second bindings.Received
	if ok, _ := receiver.Poll(&first); ok {
		t.Fatal("a picture from before the session was shown")
	}
	commit(p, 1)
	check(receiver.Receive(r.ctx, 0, &first))
	commit(p, 2)
	check(receiver.Receive(r.ctx, 0, &second))
	if stats := r.channel("a"); !stats.Direct || stats.Binding != "shm" || !stats.Hoarding {
		t.Errorf("%+v", stats)
	}
	r.open("past the limit", channelC)
	_, copier := r.dial("past the limit", 1)
	commit(p, 3)
	var copied bindings.Received
	check(copier.Receive(r.ctx, 0, &copied))
	if r.channel("past the limit").Direct || copied.Payload[0] != 3 {
		t.Error("the reader past the limit got no copy")
	}
	copied.Release()
	first.Release()
	second.Release()

	_ = conn.Close()
	r.awaitEvent(StreamLost, "a")
	_, feed := r.attach("a")
	if f := r.expect(feed, "\x03", 0, true); f.Seq <= second.Seq+1 {
		t.Errorf("seq went from %d to %d", second.Seq, f.Seq)
	}
	feed.Close()
	frames, report := r.audited(a)
	if len(frames) != 4 || report.Gaps != 0 {
		t.Fatalf("%+v %+v", frames, report)
	}
	if f := frames[0]; f.Seq != first.Seq || f.MonoTimeNS != first.MonoTimeNS || f.Flags != uint8(first.Flags) || f.PayloadSHA256 != fmt.Sprintf("%x", sha256.Sum256(picture(1))) {
		t.Errorf("the log has %+v, and the agent saw %+v", f, first.Frame)
	}
}

func TestFollowedTopicServesCopiesAndAuditsLate(t *testing.T) {
	r := newRig(t, false)
	writer := must(topic.New("c", topic.Geometry{MaxPayloadBytes: 64, MaxReaders: 4}))
	defer writer.Close()
	source := must(r.AddTopic(SourceConfig{Name: "c", MaxPayloadBytes: 64, RateHz: 1000, StaleAfter: time.Minute}, writer))
	check(writer.Publish(&wire.Frame{Seq: 100, MonoTimeNS: rt.Now()})) // from before the sessions
	var written []wire.Frame
	write := func() {
		seq := uint64(len(written) + 101)
		written = append(written, wire.Frame{Flags: wire.Keyframe, Seq: seq, MonoTimeNS: rt.Now(), Payload: fmt.Append(nil, seq)})
		check(writer.Publish(&written[len(written)-1]))
	}
	direct, inline := r.open("direct", channelC), <-r.open("inline", channelC).inline
	_, receiver := r.dial("direct", 1)
	var received bindings.Received
	for i := range uint64(4) {
		write()
		r.expect(inline, fmt.Sprint(101+i), i+1, false)
		check(receiver.Receive(r.ctx, 0, &received))
	}
	for _, f := range []wire.Frame{written[0], written[1], written[3]} { // the servo's ring lost one
		source.AuditDirect(f.Seq, f.MonoTimeNS, f.MonoTimeNS, f.Payload)
	}
	last := received.Seq
	check(direct.Grant(Grant{ID: 1, Name: "c", RateHz: 10}))
	check(receiver.Receive(r.ctx, 0, &received))
	if r.channel("direct").Direct || received.Seq <= last {
		t.Errorf("at a reduced rate: seq %d after %d, %+v", received.Seq, last, r.channel("direct"))
	}
	if frames, report := r.audited(direct); len(frames) != 4 || frames[2].Seq != last || report.LostRecords != 1 {
		t.Errorf("%+v %+v", frames, report)
	}
}
