package branch

import (
	"reflect"
	"testing"
)

// fill sets all that v can reach to n, in place. It gives each empty list, map and pointer
// one item, so a field that is added later is covered too.
func fill(v reflect.Value, n int) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i), n)
			}
		}
	case reflect.Slice, reflect.Array:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			fill(v.Index(i), n)
		}
	case reflect.Map:
		key, item := reflect.Zero(v.Type().Key()), reflect.New(v.Type().Elem()).Elem()
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		} else {
			item.Set(v.MapIndex(key))
		}
		fill(item, n)
		v.SetMapIndex(key, item)
	case reflect.Pointer:
		if v.IsNil() || v.Type() == reflect.TypeFor[*Location]() || v.Type() == reflect.TypeFor[*Task]() { // which are replaced, never changed
			v.Set(reflect.New(v.Type().Elem()))
		}
		fill(v.Elem(), n)
	case reflect.Bool:
		v.SetBool(n%2 == 1)
	case reflect.String:
		v.SetString(string(rune('0' + n)))
	default:
		v.Set(reflect.ValueOf(n).Convert(v.Type()))
	}
}

func TestACloneIsEqualAndSharesNothingThatChanges(t *testing.T) {
	var original, want Profile
	fill(reflect.ValueOf(&original), 1)
	fill(reflect.ValueOf(&want), 1)
	clone := original.Clone()
	if !reflect.DeepEqual(*clone, want) {
		t.Errorf("the clone is %+v", clone)
	}
	if fill(reflect.ValueOf(clone), 2); !reflect.DeepEqual(original, want) {
		t.Errorf("a change to the clone made the original %+v", original)
	}
}
