package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// FetchStateLabel is "true" on each ConfigMap that holds state of the fetch cache.
	FetchStateLabel = "ntn.example.com/fetch-state"

	fetchStateKey = "state.json.gz"
)

// A configMapStore is an ommcache.Store with one ConfigMap for each key. It uses
// no informer, so a controller that fetches nothing needs no access to ConfigMaps.
type configMapStore struct {
	reader    client.Reader // uncached
	writer    client.Writer
	namespace string
}

func (s configMapStore) List(ctx context.Context) (map[string][]byte, error) {
	var list corev1.ConfigMapList
	if err := s.reader.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingLabels{FetchStateLabel: "true"}); err != nil {
		return nil, err
	}
	values := make(map[string][]byte, len(list.Items))
	for _, configMap := range list.Items {
		values[configMap.Name] = configMap.BinaryData[fetchStateKey]
	}
	return values, nil
}

// Put overwrites without a resourceVersion, because only the leader writes.
func (s configMapStore) Put(ctx context.Context, key string, value []byte) error {
	configMap := s.configMap(key)
	configMap.BinaryData = map[string][]byte{fetchStateKey: value}
	err := s.writer.Update(ctx, configMap)
	if apierrors.IsNotFound(err) {
		return s.writer.Create(ctx, configMap)
	}
	return err
}

func (s configMapStore) Delete(ctx context.Context, key string) error {
	return client.IgnoreNotFound(s.writer.Delete(ctx, s.configMap(key)))
}

func (s configMapStore) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name, Labels: map[string]string{FetchStateLabel: "true"}}}
}
