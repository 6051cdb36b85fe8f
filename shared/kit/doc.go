// Package kit is what every Shoal controller needs, as a thin typed layer over client-go.
//
// A service calls [Main] with a function that declares its watches ([Watch], [WatchAs])
// and its work ([Reconcile], or [NewLoop] when no object has a status to write). A sync
// reads caches, computes what it wants, applies it ([Store.Ensure]) and returns an [Outcome].
package kit
