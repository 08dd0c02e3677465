package proxy

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"
)

const protobufMagic = "k8s\x00"

// decode fills in what it can from JSON, YAML or protobuf. Judging a bad body is the server's job.
func decode(body []byte, into interface{ Unmarshal([]byte) error }) {
	if raw, ok := bytes.CutPrefix(body, []byte(protobufMagic)); ok {
		var envelope runtime.Unknown
		if envelope.Unmarshal(raw) == nil && envelope.Kind != "Status" {
			_ = into.Unmarshal(envelope.Raw)
		}
	} else if json.Unmarshal(body, into) != nil {
		_ = yaml.Unmarshal(body, into)
	}
}

// metadata needs no scheme, since every protobuf object keeps its metadata in field 1.
func metadata(body []byte) metav1.ObjectMeta {
	var object metav1.PartialObjectMetadata
	decode(body, &object)
	return object.ObjectMeta
}

// frame is one watch event, and the bytes it came as.
type frame struct {
	event metav1.WatchEvent
	wire  []byte
}

func jsonFrames(r io.Reader) func() (frame, error) {
	decoder := json.NewDecoder(r)
	return func() (f frame, err error) {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return f, err
		}
		err = json.Unmarshal(raw, &f.event)
		raw = append(raw, '\n')
		f.wire = raw
		return f, err
	}
}

func protobufFrames(r io.Reader) func() (frame, error) {
	return func() (f frame, err error) {
		var size uint32
		if err := binary.Read(r, binary.BigEndian, &size); err != nil {
			return f, err
		}
		if size > maxBody {
			return f, errors.New("a watch event is larger than 16 MiB")
		}
		f.wire = binary.BigEndian.AppendUint32(make([]byte, 0, 4+size), size)[:4+size]
		if _, err := io.ReadFull(r, f.wire[4:]); err != nil {
			return f, err
		}
		err = f.event.Unmarshal(f.wire[4:])
		return f, err
	}
}

// expiredFrame is what a server sends to a watcher that has fallen too far behind.
func expiredFrame(protobuf bool) ([]byte, error) {
	gone := status(http.StatusGone, metav1.StatusReasonExpired, "too old resource version")
	event := metav1.WatchEvent{Type: string(watch.Error)}
	if !protobuf {
		event.Object.Object = gone
		data, err := json.Marshal(event)
		return append(data, '\n'), err
	}
	raw, err1 := gone.Marshal()
	envelope, err2 := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Status"}, Raw: raw}).Marshal()
	event.Object.Raw = append([]byte(protobufMagic), envelope...)
	data, err3 := event.Marshal()
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...), errors.Join(err1, err2, err3)
}
