package rdbfile

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/source/references"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// loader makes the choices that a server makes in loading a value, and prices the result.
type loader struct {
	// guessed counts the values whose size is a guess.
	guessed int64
	// key has only the fields that describe the latest value.
	key diagnose.Key

	model      *memmodel.Model
	collection collection
	list       list
	stream     stream
	array      memmodel.Array
	members    *memberSampler
	contents   *contentSampler
	visitors   [rdbscan.TypeModule + 1]*rdbscan.Visitor
}

func newLoader(model *memmodel.Model, limits memmodel.Limits, now int64, members *memberSampler, contents *contentSampler) *loader {
	l := &loader{
		model:      model,
		collection: collection{model: model, limits: limits, now: now},
		list:       list{model: model, limits: limits},
		stream:     stream{model: model, now: now},
		members:    members,
		contents:   contents,
	}
	collection := &rdbscan.Visitor{Block: l.collection.addBlock, Element: l.collection.addElement}
	l.visitors[rdbscan.TypeSet], l.visitors[rdbscan.TypeZSet], l.visitors[rdbscan.TypeHash] = collection, collection, collection
	l.visitors[rdbscan.TypeList] = &rdbscan.Visitor{Block: l.list.addBlock, Element: l.list.addElement}
	l.members.watch(collection)
	l.members.watch(l.visitors[rdbscan.TypeList])
	l.visitors[rdbscan.TypeArray] = &rdbscan.Visitor{Element: l.addToArray}
	l.visitors[rdbscan.TypeStream] = &rdbscan.Visitor{
		Keep: references.LongestMember, Block: l.stream.addNode, Element: l.stream.addField, Delivered: l.stream.setDelivered, Seen: l.stream.addSeen,
		Group: l.stream.addGroup, Consumer: l.stream.addConsumer, Pending: l.stream.addPending,
	}
	for _, kind := range []rdbscan.Type{rdbscan.TypeHash, rdbscan.TypeList, rdbscan.TypeStream, rdbscan.TypeArray} {
		l.contents.watch(l.visitors[kind])
	}
	return l
}

// load reads the scanner's current value, which is not a string, and describes it in key. It returns
// false after an error, and for an empty collection, which a server drops.
func (l *loader) load(scanner *rdbscan.Scanner) (size memmodel.Size, ok bool) {
	l.key = diagnose.Key{}
	kind, key := scanner.Key().Type, &l.key
	l.reset(kind)
	l.members.start(scanner.Key())
	l.contents.startCollection()
	if v := l.visitors[kind]; v != nil {
		v.Keep = references.LongestMember
	}
	l.collection.templates = scanner.Info().Templates > 0
	value, err := scanner.Value(l.visitors[kind])
	if err != nil {
		return size, false
	}
	key.Type, key.Elements = kind.String(), diagnose.Known(value.Len)
	switch kind {
	case rdbscan.TypeStream:
		return l.stream.finish(value, key), true
	case rdbscan.TypeModule:
		return l.loadModule(value, key), true
	case rdbscan.TypeList:
		size = l.list.finish(key)
	case rdbscan.TypeArray:
		size, key.Encoding = l.model.Array(&l.array), memmodel.SlicedArray
	default:
		if value.Templated {
			size = l.collection.finishTemplated(key)
		} else {
			size = l.collection.finish(key)
		}
	}
	return size, value.Len > 0
}

func (l *loader) reset(kind rdbscan.Type) {
	switch kind {
	case rdbscan.TypeList:
		l.list.reset()
	case rdbscan.TypeStream:
		l.stream = stream{model: l.model, now: l.stream.now}
	case rdbscan.TypeArray:
		l.array = memmodel.Array{}
	case rdbscan.TypeSet, rdbscan.TypeZSet, rdbscan.TypeHash:
		l.collection.reset(kind)
	}
}

func (l *loader) loadModule(value *rdbscan.Value, key *diagnose.Key) memmodel.Size {
	l.guessed++
	key.Type, key.Encoding, key.Guessed = value.Module, memmodel.Raw, true
	if value.Len < 0 {
		key.Elements = diagnose.Maybe[int64]{}
		return l.model.Module(value.ModuleBytes)
	}
	v := value.Vectors
	return l.model.VectorSet(value.Len, v.VectorBytes, v.Links, v.TextBytes, v.Attributes)
}

func pack(packer *memmodel.Packer, entry *rdbscan.String) {
	if entry.IsInt {
		packer.AddInteger(entry.Int)
	} else {
		packer.AddString(entry.Len)
	}
}

func (l *loader) addToArray(e *rdbscan.Element) {
	const inlineBits = 62
	if e.IsFloat || e.Member.IsInt && e.Member.Int>>(inlineBits-1) == e.Member.Int>>63 {
		l.model.AddToArray(&l.array, e.Index, 0)
	} else {
		l.model.AddToArray(&l.array, e.Index, e.Member.Len)
	}
}
