package client

// CutStream closes the stream connection behind the session's back.
func (s *Session) CutStream() { _ = s.streamNow().conn.Close() }
